use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_acm::types::{self as sdk, CertificateStatus, FailureReason, ValidationMethod};
use eksup_engine::{
    Fault, FieldChange, Live, Pass, Provider, Purpose, Removal, Result, Status, Step,
};
use eksup_model::dns::names;
use eksup_model::kinds::dns::{Certificate, Validation};
use eksup_model::tags::TagEdits;
use eksup_model::{Environment, Tags, tags};

use super::NOT_FOUND;
use crate::Aws;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::route53::{Batch, Found};
use crate::values::{returned, text, word};

#[async_trait]
impl Provider<Certificate> for Aws {
    async fn list(&self, pass: &Pass) -> Result<Vec<Live<Certificate>>> {
        let hosts = pass
            .locators::<Certificate>()
            .map(|one| Certificate::locate(one).0);
        let common_names: BTreeSet<_> = hosts.map(names::common_name).collect();
        if common_names.is_empty() && !pass.must_search() {
            return Ok(Vec::new());
        }
        let is_candidate = |name: &str| pass.must_search() || common_names.contains(name);
        let candidates = self.tagged_certificates(is_candidate).await?;
        let reads = candidates.into_iter().map(|(arn, tags)| async move {
            match self.certificate_key(&tags, pass) {
                Some(key) => self.live_certificate(key, &arn, tags, None, pass).await,
                None => Ok(None),
            }
        });
        read_each(reads.collect()).await
    }

    async fn read(
        &self,
        live: &Live<Certificate>,
        step: &Step,
    ) -> Result<Option<Live<Certificate>>> {
        let Some(tags) = self.certificate_tags(&live.id).await? else {
            return Ok(None);
        };
        (self.live_certificate(
            live.key.clone(),
            &live.id,
            tags,
            Some(&live.spec),
            &step.pass(),
        ))
        .await
    }

    async fn create(&self, wanted: &Certificate, step: &Step) -> Result<Live<Certificate>> {
        // One token covers the SDK's retries. A lasting one could bring back a deleted certificate.
        let token = format!("{:032x}", fastrand::u128(..));
        let others = wanted.names.get(1..).filter(|others| !others.is_empty());
        let request = (self.acm().request_certificate())
            .set_domain_name(wanted.names.first().cloned())
            .set_subject_alternative_names(others.map(<[String]>::to_vec))
            .validation_method(ValidationMethod::Dns)
            .idempotency_token(token)
            .set_tags(Some(sdk_tags(&wanted.tags)?));
        let arn = returned(Box::pin(request.send()).await.or_fault()?.certificate_arn)?;
        Ok(Live {
            key: step.key(),
            id: arn.clone(),
            spec: Certificate {
                validations: BTreeSet::new(),
                ..wanted.clone()
            },
            output: arn,
            status: Status::Busy(NAMING.to_owned()),
        })
    }

    async fn update(
        &self,
        live: &Live<Certificate>,
        wanted: &Certificate,
        changes: &[FieldChange],
        step: &Step,
    ) -> Result<()> {
        let edits = TagEdits::of("tags", changes);
        if !edits.set.is_empty() {
            let request = self
                .acm()
                .add_tags_to_certificate()
                .certificate_arn(&live.id);
            request
                .set_tags(Some(sdk_tags(&edits.set)?))
                .send()
                .await
                .or_fault()?;
        }
        if !edits.remove.is_empty() {
            let mut request = self
                .acm()
                .remove_tags_from_certificate()
                .certificate_arn(&live.id);
            for key in edits.remove {
                request = request.tags(sdk::Tag::builder().key(key).build().or_fault()?);
            }
            request.send().await.or_fault()?;
        }
        for validation in wanted.validations.difference(&live.spec.validations) {
            let detail = self.certificate_detail(&live.id).await?;
            if let Some((name, value)) = detail.and_then(|detail| cname_of(&detail, validation)) {
                self.validate(&validation.zone, name, value, step).await?;
            }
        }
        Ok(())
    }

    /// Its validation record stays: all certificates of the account for the same name renew by it.
    async fn delete(&self, live: &Live<Certificate>, _step: &Step) -> Result<Removal> {
        let request = self.acm().delete_certificate().certificate_arn(&live.id);
        (request.send().await.blocked_on(&["ResourceInUseException"])).none_on(NOT_FOUND)?;
        Ok(Removal::Gone)
    }
}

const NAMING: &str = "ACM to name its validation record";

impl Aws {
    /// A teardown takes the certificates of the cluster's previews too.
    fn certificate_key(&self, found: &Tags, pass: &Pass) -> Option<String> {
        let is_previews = found.get(Certificate::HOST_TAG) == Some(&self.env.name);
        let owner = match found.get(tags::ENVIRONMENT) {
            Some(preview) if is_previews && pass.purpose() == Purpose::Teardown => preview,
            _ => &self.env.name,
        };
        let owner = Environment {
            name: owner.clone(),
            ..self.env().clone()
        };
        owner.key_of::<Certificate>(found)
    }

    /// The validation records that `earlier` had are not looked for again, which spares a wait's polls.
    async fn live_certificate(
        &self,
        key: String,
        arn: &str,
        tags: Tags,
        earlier: Option<&Certificate>,
        pass: &Pass,
    ) -> Result<Option<Live<Certificate>>> {
        let Some(detail) = self.certificate_detail(arn).await? else {
            return Ok(None);
        };
        let status = status_of(&detail);
        let mut spec = Certificate {
            host: names::host_of_key(&key),
            names: detail.subject_alternative_names().to_vec(),
            is_void: matches!(status, Status::Broken(_)),
            other_users: self.other_users(&detail).await?,
            tags,
            ..Certificate::default()
        };
        let located = pass.locators::<Certificate>().map(Certificate::locate);
        let own = located.filter(|(host, _)| *host == spec.host);
        let validations: BTreeSet<_> = own.flat_map(|(_, validations)| validations).collect();
        for validation in validations {
            let Some((name, value)) = cname_of(&detail, &validation) else {
                continue;
            };
            let is_there = earlier.is_some_and(|earlier| earlier.validations.contains(&validation))
                || {
                    let found = self
                        .records_at(&validation.zone, std::slice::from_ref(&name), pass)
                        .await?;
                    found.iter().any(|one| is_cname(one, &value))
                };
            if is_there {
                spec.validations.insert(validation);
                spec.records.insert(name);
            }
        }
        // Without a record, no zone is known to look in.
        if pass.must_search() && detail.issued_at.is_some() {
            let options = detail.domain_validation_options().iter();
            let records = options.filter_map(|option| option.resource_record());
            spec.records
                .extend(records.map(|record| names::plain(&record.name)));
        }
        Ok(Some(Live {
            key,
            id: arn.to_owned(),
            spec,
            output: arn.to_owned(),
            status,
        }))
    }

    /// ACM goes on naming a load balancer for a while after it is deleted.
    async fn other_users(&self, detail: &sdk::CertificateDetail) -> Result<Vec<String>> {
        let own = self.env.arn("elasticloadbalancing", "loadbalancer/app/");
        let (balancers, mut others): (Vec<_>, Vec<_>) =
            (detail.in_use_by().iter().cloned()).partition(|arn| arn.starts_with(&own));
        let target = self.target_or_own();
        let balancers = self.elb_tags(&balancers).await?.into_iter();
        let foreign = balancers.filter(|(_, tags)| !target.builds(tags));
        others.extend(foreign.map(|(arn, _)| arn));
        Ok(others)
    }

    /// The same record may be there already, for another certificate.
    async fn validate(&self, zone: &str, name: String, value: String, step: &Step) -> Result<()> {
        let decide = |found: &[Found]| {
            let mut batch = Batch::default();
            if found.is_empty() {
                batch.create(&name, "CNAME", std::slice::from_ref(&value))?;
            } else if !found.iter().any(|one| is_cname(one, &value)) {
                let message = format!(
                    "ACM needs the CNAME record {name} to be {value}, and another record has that name"
                );
                return Err(Fault::fatal(message).with_hint(
                    "eksup never overwrites another's record: correct it or delete it",
                ));
            }
            Ok(batch)
        };
        self.swap_records(zone, std::slice::from_ref(&name), step, decide)
            .await?;
        Ok(())
    }
}

fn is_cname(found: &Found, value: &str) -> bool {
    found.set.kind == "CNAME" && found.set.target() == names::plain(value)
}

/// The name and the value of the record that ACM asks for.
fn cname_of(detail: &sdk::CertificateDetail, validation: &Validation) -> Option<(String, String)> {
    let mut options = detail.domain_validation_options().iter();
    let option = options.find(|option| names::base(&option.domain_name) == validation.domain)?;
    let record = option.resource_record()?;
    Some((names::plain(&record.name), record.value.clone()))
}

fn status_of(detail: &sdk::CertificateDetail) -> Status {
    let options = detail.domain_validation_options();
    let is_named = !options.is_empty() && options.iter().all(|one| one.resource_record.is_some());
    let state = word(detail.status());
    match detail.status() {
        Some(CertificateStatus::Issued) => Status::Ready,
        Some(CertificateStatus::PendingValidation) if !is_named => Status::Busy(NAMING.to_owned()),
        Some(CertificateStatus::PendingValidation) => Status::Settling(
            "ACM to find its validation record in public DNS, and issue it".to_owned(),
        ),
        Some(CertificateStatus::Failed)
            if detail.failure_reason() == Some(&FailureReason::CaaError) =>
        {
            let name = text(detail.domain_name());
            Status::Failed(format!(
                "a CAA record of {name} or of a domain above it does not allow amazon.com"
            ))
        }
        Some(CertificateStatus::Failed) => {
            Status::Failed(format!("ACM refused it: {}", word(detail.failure_reason())))
        }
        Some(CertificateStatus::ValidationTimedOut) => {
            Status::Failed("ACM did not find its validation record in 72 hours".to_owned())
        }
        // A listener may still have it, so its successor must come first.
        _ => Status::Broken(format!("it is {state}")),
    }
}

fn sdk_tags(tags: &Tags) -> Result<Vec<sdk::Tag>> {
    let each = tags
        .iter()
        .map(|(key, value)| sdk::Tag::builder().key(key).value(value).build());
    each.map(OrFault::or_fault).collect()
}
