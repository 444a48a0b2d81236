use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use eksup_engine::{
    Class, Fault, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::dns::{Marker, Occupants, RecordSet, names};
use eksup_model::kinds::dns::DnsRecord;

use super::{Batch, Found};
use crate::Aws;
use crate::fan_out::read_each;

/// How long a resolver keeps the answer of an alias to a load balancer.
const ALIAS_TTL: Duration = Duration::from_secs(60);

#[async_trait]
impl Provider<DnsRecord> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<DnsRecord>>> {
        let located: Vec<_> = pass
            .locators::<DnsRecord>()
            .filter_map(DnsRecord::locate)
            .collect();
        if pass.purpose() == Purpose::Teardown {
            return self.records_to_tear_down(&located, pass).await;
        }
        let reads = located
            .into_iter()
            .map(|(zone, host)| self.our_record(zone, host, pass));
        read_each(reads.collect()).await
    }

    async fn read(&self, live: &Live<DnsRecord>, step: &Step) -> Result<Option<Live<DnsRecord>>> {
        self.our_record(&live.spec.zone, &live.spec.host, &step.pass())
            .await
    }

    async fn create(&self, wanted: &DnsRecord, step: &Step) -> Result<Live<DnsRecord>> {
        self.write_record(wanted, step).await?;
        Ok(Live {
            key: step.key(),
            id: wanted.id(),
            spec: wanted.clone(),
            output: (),
            status: Status::Ready,
        })
    }

    async fn update(
        &self,
        live: &Live<DnsRecord>,
        wanted: &DnsRecord,
        _: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        self.write_record(wanted, step).await?;
        // The old load balancer may be deleted as soon as this step ends.
        let (old, written) = (&live.spec.target, Instant::now());
        let has_moved = !old.is_empty() && *old != wanted.target;
        while has_moved && written.elapsed() < step.pace().scaled(ALIAS_TTL) {
            step.wait("resolvers to forget the old load balancer")
                .await?;
        }
        Ok(())
    }

    async fn delete(&self, live: &Live<DnsRecord>, step: &Step) -> Result<Removal> {
        let DnsRecord { host, zone, .. } = &live.spec;
        let wanted = Occupants::names(host);
        let before = self.occupants(zone, host, &step.pass()).await?;
        let Some(marker) = before
            .marker
            .as_ref()
            .filter(|one| one.goes_with(&self.env))
        else {
            return Ok(Removal::Gone);
        };
        // One that someone has pointed away from the cluster now serves something else.
        let mut ours = BTreeSet::from([marker.target.clone()]);
        if before
            .addresses
            .iter()
            .any(|set| set.target() != marker.target)
        {
            let own = self.ingress_group_load_balancers().await?;
            ours.extend(own.iter().map(|one| names::plain(&one.dns_name)));
        }
        let is_ours =
            |set: &RecordSet| set.is_alias && is_plain_address(set) && ours.contains(&set.target());
        let decide = |found: &[Found]| {
            let mut batch = Batch::default();
            if occupants(host, found).marker.as_ref() == Some(marker) {
                let doomed = found.iter().filter(|one| {
                    is_marker(one, host) || (one.set.name == *host && is_ours(&one.set))
                });
                doomed.for_each(|one| batch.delete(one));
            }
            Ok(batch)
        };
        self.swap_records(zone, &wanted, step, decide).await?;
        for set in before.addresses.iter().filter(|set| !is_ours(set)) {
            let (kind, target) = (&set.kind, set.target());
            step.notice(format!(
                "the {kind} record {host} stays, because someone has pointed it at {target}"
            ));
        }
        Ok(Removal::Gone)
    }

    async fn conflict(&self, wanted: &DnsRecord, pass: &Pass) -> Result<Option<String>> {
        let found = self.occupants(&wanted.zone, &wanted.host, pass).await?;
        Ok(self.obstruction(wanted, &found))
    }

    async fn adoptable(&self, wanted: &DnsRecord, pass: &Pass) -> Result<Option<Live<DnsRecord>>> {
        let found = self.occupants(&wanted.zone, &wanted.host, pass).await?;
        Ok(
            (wanted.may_adopt && found.may_be_adopted(&wanted.target)).then(|| Live {
                key: wanted.key.clone(),
                id: wanted.id(),
                spec: wanted.clone(),
                output: (),
                status: Status::Ready,
            }),
        )
    }

    async fn adopt(&self, _live: &Live<DnsRecord>, wanted: &DnsRecord, step: &Step) -> Result<()> {
        self.write_record(wanted, step).await
    }
}

impl Aws {
    /// Leaves the host's records as nobody's.
    pub(crate) async fn delete_marker(&self, record: &DnsRecord, step: &Step) -> Result<()> {
        let DnsRecord { host, zone, .. } = record;
        let decide = |found: &[Found]| {
            let mut batch = Batch::default();
            if (occupants(host, found).marker).is_some_and(|one| one.is_of(&self.env)) {
                (found.iter().filter(|one| is_marker(one, host))).for_each(|one| batch.delete(one));
            }
            Ok(batch)
        };
        self.swap_records(zone, &Occupants::names(host), step, decide)
            .await
            .map(drop)
    }

    async fn occupants(&self, zone: &str, host: &str, pass: &Pass) -> Result<Occupants> {
        let found = self.records_at(zone, &Occupants::names(host), pass).await?;
        Ok(occupants(host, &found))
    }

    async fn our_record(
        &self,
        zone: &str,
        host: &str,
        pass: &Pass,
    ) -> Result<Option<Live<DnsRecord>>> {
        let found = self.occupants(zone, host, pass).await?;
        let marker = found.marker.as_ref().filter(|one| one.is_of(&self.env));
        Ok(marker.map(|marker| {
            let mut live = live(zone, host, marker.key.clone(), &found);
            live.spec.obstacles = found.obstacles(&self.env);
            if let Some(other) = live.spec.obstacles.first() {
                live.status = Status::Broken(format!("{other} is in its way"));
            }
            live
        }))
    }

    /// Whole zones are read, so that the records of a preview whose own record is lost show too.
    async fn records_to_tear_down(
        &self,
        located: &[(&str, &str)],
        pass: &Pass,
    ) -> Result<Vec<Live<DnsRecord>>> {
        let mut zones: BTreeSet<_> = located.iter().map(|(zone, _)| (*zone).to_owned()).collect();
        if pass.must_search() {
            zones.extend(self.zones(pass).await?.iter().map(|zone| zone.id.clone()));
        }
        let mut all = Vec::new();
        for zone in zones {
            let sets = self.every_record(&zone, pass).await?;
            let mut hosts: BTreeSet<_> = (sets.iter())
                .filter_map(|one| names::host_of_marker(&one.set.name))
                .collect();
            hosts.extend(
                located
                    .iter()
                    .filter(|(own, _)| *own == zone)
                    .map(|(_, host)| (*host).to_owned()),
            );
            for host in hosts {
                let found = occupants(&host, &sets);
                match &found.marker {
                    Some(marker) if marker.goes_with(&self.env) => {
                        all.push(live(&zone, &host, marker.key.clone(), &found));
                    }
                    None if !found.addresses.is_empty()
                        && located.contains(&(zone.as_str(), host.as_str())) =>
                    {
                        let mut unmarked = live(&zone, &host, names::key(&host), &found);
                        unmarked.spec.target = found.addresses[0].target();
                        unmarked.spec.is_unmarked = true;
                        all.push(unmarked);
                    }
                    _ => {}
                }
            }
        }
        Ok(all)
    }

    fn obstruction(&self, wanted: &DnsRecord, found: &Occupants) -> Option<String> {
        let obstacles = found.obstacles(&self.env).join(" and ");
        let way_out = if found.may_be_adopted(&wanted.target) {
            "; it leads to the app already, so `--adopt` takes it over without a gap"
        } else {
            ""
        };
        (!obstacles.is_empty()).then(|| format!("{} is taken by {obstacles}{way_out}", wanted.host))
    }

    /// Puts the records and their marker in place of what is there, in one batch, and waits for it.
    async fn write_record(&self, wanted: &DnsRecord, step: &Step) -> Result<()> {
        let DnsRecord { host, target, .. } = wanted;
        let target_zone = self.alias_zone(target).await?;
        let target_zone = target_zone.ok_or_else(|| {
            Fault::new(
                Class::Lagging,
                format!("the load balancer {target} is not visible"),
            )
        })?;
        let marker = Marker {
            environment: self.env.name.clone(),
            region: self.env.region.clone(),
            cluster: wanted.cluster.clone(),
            key: wanted.key.clone(),
            target: target.clone(),
        };
        let decide = |found: &[Found]| {
            let present = occupants(host, found);
            let is_adopted = wanted.may_adopt && present.may_be_adopted(target);
            if let Some(message) = self.obstruction(wanted, &present).filter(|_| !is_adopted) {
                return Err(Fault::fatal(message).with_hint(
                    "eksup never overwrites another's record: delete it, or choose another host",
                ));
            }
            let mut batch = Batch::default();
            let old = (found.iter())
                .filter(|one| is_marker(one, host) || present.addresses.contains(&one.set));
            old.for_each(|one| batch.delete(one));
            batch.create(&names::marker(host), "TXT", &marker.values())?;
            batch.create_alias(host, "A", target, &target_zone)?;
            if let Some(target) = &wanted.ipv6_target {
                batch.create_alias(host, "AAAA", target, &target_zone)?;
            }
            Ok(batch)
        };
        match self
            .swap_records(&wanted.zone, &Occupants::names(host), step, decide)
            .await?
        {
            Some(change) => self.await_in_sync(&change, step).await,
            None => Ok(()),
        }
    }
}

fn occupants(host: &str, found: &[Found]) -> Occupants {
    Occupants::of(host, found.iter().map(|one| &one.set))
}

fn is_marker(found: &Found, host: &str) -> bool {
    found.set.kind == "TXT" && found.set.name == names::marker(host)
}

fn is_plain_address(set: &RecordSet) -> bool {
    !set.is_routed && set.kind != "CNAME"
}

fn live(zone: &str, host: &str, key: String, found: &Occupants) -> Live<DnsRecord> {
    let spec = DnsRecord {
        key: key.clone(),
        host: host.to_owned(),
        zone: zone.to_owned(),
        target: found
            .address("A")
            .map(RecordSet::target)
            .unwrap_or_default(),
        ipv6_target: found.address("AAAA").map(RecordSet::target),
        evaluates_health: (found.addresses.iter())
            .any(|set| is_plain_address(set) && set.evaluates_health),
        ..DnsRecord::default()
    };
    Live {
        key,
        id: spec.id(),
        status: if spec.target.is_empty() {
            Status::Broken("its A record has been deleted".to_owned())
        } else {
            Status::Ready
        },
        spec,
        output: (),
    }
}
