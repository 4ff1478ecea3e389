//! The replay rules' keys, read and written once for a whole call.

use std::collections::HashMap;

use varco::replay::{Kind, Step};

use crate::host::{Host, Param, Stored, insert_rows, lists};

pub(super) struct Marks<'a> {
    stored: HashMap<String, (String, u64)>,
    new: HashMap<&'a str, Mark<'a>>,
}

pub(super) struct Mark<'a> {
    pub lasting: bool,
    pub expires_ms: u64,
    value: &'a str,
    event: u64,
}

impl<'a> Marks<'a> {
    /// Reads what is stored under the keys of `steps`.
    pub fn read(host: &dyn Host, steps: impl Iterator<Item = &'a Step> + Clone) -> Stored<Self> {
        let mut stored = HashMap::new();
        for lasting in [false, true] {
            let of_kind = steps.clone().filter(|step| is_lasting(step) == lasting);
            let keys: Vec<Param> = of_kind.map(|step| step.key.as_str().into()).collect();
            for (list, keys) in lists(&keys) {
                let statement = format!(
                    "SELECT key, value, expires_ms FROM marks WHERE lasting = {lasting} AND key IN {list}"
                );
                for mut row in host.query(&statement, keys)? {
                    stored.insert(row.take()?, (row.take()?, row.take()?));
                }
            }
        }
        Ok(Self { stored, new: HashMap::new() })
    }

    /// Gives the value that is live under the step's key, or else sets the step's own.
    pub fn set_if_absent(&mut self, step: &'a Step, event: u64, now_ms: u64) -> Option<String> {
        let new = self.new.get(step.key.as_str()).map(|mark| (mark.value, mark.expires_ms));
        let stored = self.stored.get(&step.key).map(|(value, at_ms)| (value.as_str(), *at_ms));
        if let Some((value, _)) = new.or(stored).filter(|(_, expires_ms)| now_ms < *expires_ms) {
            return Some(value.into());
        }
        let expires_ms = now_ms.saturating_add(u64::from(step.ttl_s) * 1000);
        let mark = Mark { lasting: is_lasting(step), expires_ms, value: &step.value, event };
        self.new.insert(&step.key, mark);
        None
    }

    pub fn new_marks(&self) -> impl Iterator<Item = &Mark<'a>> {
        self.new.values()
    }

    pub fn write(&self, host: &dyn Host) -> Stored<()> {
        let rows = self.new.iter().map(|(key, mark)| {
            let (lasting, event) = (u64::from(mark.lasting), mark.lasting.then_some(mark.event));
            [lasting.into(), (*key).into(), mark.value.into(), mark.expires_ms.into(), event.into()]
        });
        insert_rows(host, "INSERT OR REPLACE INTO marks", &rows.collect::<Vec<_>>())
    }
}

fn is_lasting(step: &Step) -> bool {
    step.kind == Kind::Identity
}
