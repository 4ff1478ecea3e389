//! Any bytes as the Worker's call to an Inbox. Whatever is acknowledged must then be delivered.

#![no_main]

use libfuzzer_sys::fuzz_target;
use varco_fuzz::rig::Rig;

fuzz_target!(|call: &[u8]| {
    let mut rig = Rig::default();
    let reply = rig.call(call);
    if reply.is_empty() && varco_gateway::wire::decode_call(call).is_none() {
        return;
    }
    rig.call(call);
    rig.restart();
    rig.wait(60_000);
    rig.drain(100);
    assert_eq!(rig.pending(), 0);
    assert!(!reply.starts_with('A') || !rig.sent.is_empty());
});
