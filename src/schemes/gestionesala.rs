//! Gestione Sala: HMAC-SHA256 of `v1\n<timestamp>\n<key>\n<body>`, twice during a rotation.

use alloc::{format, string::String, vec};

use crate::claim::{Claim, Signature, Timestamp, items};
use crate::events::gestionesala::{EventType, Resource};
use crate::sign::Draft;
use crate::{Error, Request, Scheme, Sender, SignedHeaders};

pub(super) static SCHEME: Scheme = Scheme {
    name: "gestionesala",
    title: "Gestione Sala",
    headers: &[TIMESTAMP, SIGNATURE, KEY],
    sender: Sender {
        user_agent: Some("gestionesala-webhook/1"),
        timeout_s: Some(10),
        retry_delays_s: &[60, 300, 900, 3600],
        ..Sender::UNSTATED
    },
    event_types: EventType::NAMES,
    read,
    sign,
    order_pointers: &["/data/reservation/id", "/data/waitlistEntry/id", "/data/guest/id"],
    venue_pointers: &["/venueId"],
    template,
    ..Scheme::BASE
};

fn read<'a>(request: &Request<'a>, now_s: u64) -> Result<Claim<'a>, Error> {
    let timestamp = Timestamp::header(request, TIMESTAMP, now_s)?;
    let key = request.id_header(KEY)?;
    let tags = items(request.header(SIGNATURE), ',')
        .map(|item| Signature::hex_hmac(item.strip_prefix("v1=")?));
    let claim = Claim::new(head(timestamp.text, key), SIGNATURE, tags).at(&timestamp);
    Ok(Claim { signed_id: Some(key), ..claim })
}

fn sign(draft: &Draft) -> Result<SignedHeaders, Error> {
    let key = draft.id(KEY)?;
    let tags = draft.hex_tags("v1=", &head(&draft.timestamp, &key));
    Ok(vec![(TIMESTAMP, draft.timestamp.clone()), (SIGNATURE, tags), (KEY, key)])
}

fn head(timestamp: &str, key: &str) -> String {
    ["v1\n", timestamp, "\n", key, "\n"].concat()
}

fn template(event_type: &str) -> String {
    let kind = EventType::from(event_type);
    let status = match kind {
        EventType::ReservationCancelled => "cancelled",
        EventType::GuestArrived => "arrived",
        EventType::GuestSeated => "seated",
        EventType::MealCompleted | EventType::TableReleased => "completed",
        _ => "confirmed",
    };
    let data = match kind.resource() {
        Resource::Reservation => &format!(
            r#""reservation":{{"id":"res_204","serviceDate":"2027-03-12","time":"19:45","partySize":3,"status":"{status}","updatedAt":"$time"}}"#
        ),
        Resource::WaitlistEntry => r#""waitlistEntry":{"id":"wait_17"}"#,
        Resource::Guest => r#""guest":{"id":"guest_88"},"reason":"profile_changed""#,
        Resource::Nothing => "",
    };
    format!(
        r#"{{"id":"$id","eventId":"event_$id","type":"$type","createdAt":"$time","venueId":"venue_1","apiVersion":"v1","data":{{{data}}},"automation":{{"name":"Caffè e conferme","runId":"run_$id"}}}}"#
    )
}

const TIMESTAMP: &str = "x-gestionesala-timestamp";
const SIGNATURE: &str = "x-gestionesala-signature";
const KEY: &str = "x-gestionesala-idempotency-key";
