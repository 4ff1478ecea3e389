use serde::Serialize;

/// How a sender behaves, according to its documentation.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Sender {
    /// The `User-Agent`, where it is stated and fixed.
    pub user_agent: Option<&'static str>,
    /// How long it waits for an answer, where that is stated.
    pub timeout_s: Option<u32>,
    /// The pause before each retry. Empty where there are none, or no schedule is published.
    pub retry_delays_s: &'static [u32],
    /// How far each pause varies, either way.
    pub jitter_percent: u32,
    /// The failures after which it tries again.
    pub retry_on: RetryOn,
}

/// The failures after which a sender tries again.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RetryOn {
    /// None.
    Nothing,
    /// Network errors alone.
    Network,
    /// Network errors, any 5xx, and these statuses.
    ServerErrorsAnd(&'static [u16]),
    /// Anything but a 2xx.
    AnyFailure,
}

impl Sender {
    /// Whether it tries again after `status`; `None` stands for a network error or a timeout.
    pub fn retries(&self, status: Option<u16>) -> bool {
        match (self.retry_on, status) {
            (RetryOn::Nothing, _) | (_, Some(200..=299)) | (RetryOn::Network, Some(_)) => false,
            (RetryOn::ServerErrorsAnd(others), Some(status)) => {
                status >= 500 || others.contains(&status)
            }
            _ => true,
        }
    }

    pub(crate) const UNSTATED: Self = Self {
        user_agent: None,
        timeout_s: None,
        retry_delays_s: &[],
        jitter_percent: 0,
        retry_on: RetryOn::AnyFailure,
    };
}
