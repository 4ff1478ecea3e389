//! Signed requests to alter, and a store to hold their marks.

use std::collections::HashMap;

use varco::replay::{self, DEFAULT_DEDUP_DAYS, Hold};
use varco::{
    Error, HeaderList, Headers, Message, Outcome, Request, Scheme, Secret, Signer, Verified,
    Verifier,
};

pub const NOW_S: u64 = 1_790_000_000;
pub const NOW_MS: u64 = NOW_S * 1000;
pub const URL: &str = "https://hooks.example.com/in?site=1";
pub const STORED: Hold = Hold::Done { dedup_days: DEFAULT_DEDUP_DAYS };

pub fn scheme(name: &str) -> &'static Scheme {
    Scheme::named(name).unwrap()
}

/// The scheme's `n`th secret. [`verifier`] and [`Sent::new`] use the first.
pub fn secret(name: &str, n: u8) -> Secret {
    Secret::parse(scheme(name), &Secret::generate(scheme(name), &[n; 32])).unwrap()
}

pub fn verifier(name: &str) -> Verifier {
    Verifier::new(scheme(name), vec![secret(name, 1)]).unwrap()
}

#[derive(Debug, Clone)]
pub struct Sent {
    pub headers: HeaderList,
    pub body: Vec<u8>,
    pub url: String,
}

impl Sent {
    pub fn new(name: &str, body: impl AsRef<[u8]>) -> Self {
        Self::at(name, body, NOW_MS)
    }

    pub fn at(name: &str, body: impl AsRef<[u8]>, now_ms: u64) -> Self {
        Self::by(name, vec![secret(name, 1)], body, now_ms)
    }

    pub fn sample(name: &str) -> Self {
        Self::new(name, scheme(name).sample(scheme(name).event_types[0], "e1", "2027-01-01"))
    }

    /// A header that carries an id says `sent-id`.
    pub fn by(name: &str, secrets: Vec<Secret>, body: impl AsRef<[u8]>, now_ms: u64) -> Self {
        let body = body.as_ref().to_vec();
        let message = Message::new(&body, now_ms, [7; 10]);
        let message = Message { id: Some("sent-id"), url: Some(URL), ..message };
        let headers = Signer::new(scheme(name), secrets).unwrap().sign(&message).unwrap();
        Self { headers: headers.into_iter().collect(), body, url: URL.into() }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap()
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let kept = self.headers.iter().filter(|(other, _)| *other != name);
        Self { headers: kept.chain([(name, value)]).collect(), ..self.clone() }
    }

    pub fn without(&self, name: &str) -> Self {
        let headers = self.headers.iter().filter(|(other, _)| *other != name).collect();
        Self { headers, ..self.clone() }
    }

    pub fn repeating(&self, name: &str) -> Self {
        let headers = self.headers.iter().chain([(name, self.header(name))]).collect();
        Self { headers, ..self.clone() }
    }

    pub fn request(&self) -> Request<'_> {
        Request { url: Some(&self.url), ..Request::new(&self.headers, &self.body) }
    }

    pub fn verify<'a>(&'a self, verifier: &'a Verifier) -> Result<Verified<'a>, Error> {
        verifier.verify(&self.request(), NOW_MS)
    }

    pub fn id(&self, verifier: &Verifier) -> String {
        self.verify(verifier).unwrap().identity().as_str().into()
    }

    /// The error's code, or `ok`.
    pub fn verdict(&self, verifier: &Verifier) -> &'static str {
        self.verify(verifier).map_or_else(|error| error.code(), |_| "ok")
    }
}

/// Values and the second at which each expires.
#[derive(Default)]
pub struct Marks(pub HashMap<String, (String, u64)>);

impl Marks {
    pub fn admit(
        &mut self,
        event: &Verified,
        token: &str,
        hold: Hold,
        now_s: u64,
    ) -> Result<Outcome, Error> {
        for step in replay::steps(event, token, hold) {
            let held = self.0.get(&step.key).filter(|(_, expires_s)| now_s < *expires_s).cloned();
            if let Some(verdict) = step.judge(held.as_ref().map(|(value, _)| value.as_str())) {
                return verdict;
            }
            if held.is_none() {
                self.0.insert(step.key, (step.value, now_s + u64::from(step.ttl_s)));
            }
        }
        Ok(Outcome::Accepted)
    }
}
