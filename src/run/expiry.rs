//! Which environments `gc` may delete.

use std::collections::BTreeMap;

use eksup_aws::StoredRecord;
use eksup_model::record::Record;
use jiff::Timestamp;

pub fn is_expired(record: &Record) -> bool {
    record.expires_at.is_some_and(|at| at <= Timestamp::now())
}

/// Why an expired environment stays all the same. `records` holds all of its region's.
pub fn reprieve(
    name: &str,
    records: &BTreeMap<String, StoredRecord>,
    holds_lock: bool,
) -> Option<String> {
    let stored = records.get(name)?;
    if stored.record().ok()??.protect {
        return Some("it is protected".to_owned());
    }
    if stored.record().ok()??.forgetting.is_some() {
        return Some("it is partly forgotten".to_owned());
    }
    if let Some(lease) = stored.live_lease().filter(|_| !holds_lock) {
        return Some(format!("it is locked by {}", lease.holder));
    }
    let host = (stored.record().ok()??.host).and_then(|host| records.get(&host)?.record().ok()?);
    if host.is_some_and(|host| host.sleep.is_some()) {
        return Some("its host is asleep".to_owned());
    }
    let record = stored.record().ok()??;
    let cluster = record.cluster.as_deref().unwrap_or(name);
    let has_own_cluster = record.existing.is_none() && record.host.is_none();
    let staying = records.iter().filter(|(other, stored)| {
        let record = stored.record().ok().flatten();
        let is_locked = stored.live_lease().is_some();
        *other != name
            && (stored.is_preview_of(name) || (has_own_cluster && stored.uses_cluster(cluster)))
            && record.is_none_or(|record| !is_expired(&record) || record.protect || is_locked)
    });
    let previews: Vec<_> = staying.map(|(other, _)| other.as_str()).collect();
    let noun = match previews
        .iter()
        .all(|other| records[*other].is_preview_of(name))
    {
        true => "previews",
        false => "environments",
    };
    (!previews.is_empty()).then(|| format!("it hosts {noun} that stay: {}", previews.join(", ")))
}
