//! The cases in `tests/vectors`, which Python's HMAC signed.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use varco::{Error, HeaderList, Outcome, Request, Scheme, Secret, Verifier};

use crate::support::{Marks, STORED};

#[test]
fn every_case_passes() {
    let cases: Vec<Value> = serde_json::from_str(include_str!("../vectors/cases.json")).unwrap();
    assert_eq!(cases.len(), 130);
    for case in &cases {
        let scheme = Scheme::named(case["scheme"].as_str().unwrap()).unwrap();
        let secrets = case["secrets"].as_array().unwrap().iter();
        let secrets = secrets.map(|text| Secret::parse(scheme, text.as_str().unwrap()).unwrap());
        let verifier = Verifier::new(scheme, secrets.collect()).unwrap();
        let mut marks = Marks::default();
        for (index, step) in case["steps"].as_array().unwrap().iter().enumerate() {
            let label = format!("{} / {} / step {index}", case["scheme"], case["name"]);
            let headers = step["headers"].as_object().unwrap().iter();
            let headers: HeaderList = headers.map(|(k, v)| (k, v.as_str().unwrap())).collect();
            let body = STANDARD.decode(step["body_base64"].as_str().unwrap()).unwrap();
            let (now_s, expect) = (step["now"].as_u64().unwrap(), &step["expect"]);

            let outcome =
                verifier.verify(&Request::new(&headers, &body), now_s * 1000).and_then(|event| {
                    if let Some(id) = expect["id"].as_str() {
                        assert_eq!(event.identity().as_str(), id, "{label}");
                    }
                    marks.admit(&event, &index.to_string(), STORED, now_s)
                });
            let status = outcome.as_ref().map_or_else(Error::status, |_| 200);
            assert_eq!(expect["status"], status, "{label}");
            assert_eq!(expect["new"], outcome == Ok(Outcome::Accepted), "{label}");
        }
    }
}
