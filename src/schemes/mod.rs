//! One file for each sender. Listing a scheme here makes it appear in every host.

#[cfg(feature = "bandwidth")]
mod bandwidth;
mod gestionesala;
#[cfg(feature = "github")]
mod github;
#[cfg(any(feature = "github", feature = "meta"))]
mod hub_signature;
#[cfg(feature = "meta")]
mod meta;
mod rolchat;
mod rolchat_automation;
mod standard_webhooks;
#[cfg(feature = "stripe")]
mod stripe;
#[cfg(feature = "telnyx")]
mod telnyx;
#[cfg(feature = "twilio")]
mod twilio;

pub(crate) static ALL: &[&crate::Scheme] = &[
    &rolchat::SCHEME,
    &rolchat_automation::SCHEME,
    &gestionesala::SCHEME,
    &standard_webhooks::SCHEME,
    #[cfg(feature = "stripe")]
    &stripe::SCHEME,
    #[cfg(feature = "twilio")]
    &twilio::SCHEME,
    #[cfg(feature = "telnyx")]
    &telnyx::SCHEME,
    #[cfg(feature = "meta")]
    &meta::SCHEME,
    #[cfg(feature = "bandwidth")]
    &bandwidth::SCHEME,
    #[cfg(feature = "github")]
    &github::SCHEME,
];
