//! The checks' statuses. Their names in JSON are a contract.

use serde::Serialize;

use crate::sleep::Sleep;
use crate::stack::Finding;

/// The links of the two chains. Causes come before the symptoms that they bring about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Link {
    Cluster,
    Subnet,
    Route,
    Nat,
    Gateway,
    PublicAddress,
    VpcEndpoint,
    Dns,
    NetworkAcl,
    SecurityGroup,
    ClusterEndpoint,
    NodeRole,
    NodeAccess,
    UserData,
    Cni,
    AutoScaling,
    AutoMode,
    Nodes,
    Controller,
    ControllerRole,
    IngressClass,
    SubnetTags,
    Secret,
    Pods,
    Addon,
    Service,
    Ingress,
    LoadBalancer,
    Listener,
    Rule,
    Targets,
    HostedZone,
    DnsRecord,
    Certificate,
}

impl Link {
    /// As in JSON.
    pub fn name(self) -> String {
        let name = serde_json::json!(self);
        name.as_str().unwrap_or_default().to_owned()
    }

    pub(super) fn broken(self, message: impl Into<String>, hint: impl Into<String>) -> Failure {
        Failure {
            link: Some(self),
            status: CheckStatus::Broken,
            finding: Finding::new(message, hint),
            trace: Vec::new(),
        }
    }

    pub(super) fn warning(self, message: impl Into<String>, hint: impl Into<String>) -> Failure {
        self.broken(message, hint).softened(true)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CheckStatus {
    Broken,
    Unknown,
    /// It may pass by itself, or may be meant.
    Warning,
    Ok,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub link: Link,
    pub status: CheckStatus,
    /// What it was checked for, such as `node group main`.
    pub subjects: Vec<String>,
    #[serde(flatten)]
    pub finding: Finding,
    /// The hops up to the broken one.
    pub trace: Vec<String>,
}

/// Why a check did not pass.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    /// `None` if a reading failed, which is then put down to the link that wanted it.
    pub link: Option<Link>,
    pub status: CheckStatus,
    pub finding: Finding,
    pub trace: Vec<String>,
}

impl Failure {
    pub fn unknown(cause: &Finding) -> Self {
        Self {
            link: None,
            status: CheckStatus::Unknown,
            finding: cause.clone(),
            trace: Vec::new(),
        }
    }

    pub fn after(self, hops: &[String]) -> Self {
        Self {
            trace: hops.to_vec(),
            ..self
        }
    }

    /// Makes a broken link a warning, if `is_harmless`.
    pub fn softened(mut self, is_harmless: bool) -> Self {
        if is_harmless && self.status == CheckStatus::Broken {
            self.status = CheckStatus::Warning;
        }
        self
    }
}

/// A check that passes says what it saw.
pub(super) type Checked<T = String> = Result<T, Failure>;

#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// The worst first, and among those, causes before symptoms.
    pub checks: Vec<Check>,
    /// Its compute was stopped on purpose.
    pub sleep: Option<Sleep>,
}

impl Diagnosis {
    pub fn is_healthy(&self) -> bool {
        self.with(CheckStatus::Broken).count() + self.with(CheckStatus::Unknown).count() == 0
    }

    /// Drops the verdicts on all that needs a node or a pod. The network and the roles still count.
    pub fn excuse(&mut self, sleep: Sleep) {
        use Link::{Addon, Cni, Controller, ControllerRole, Nodes, Pods, Service, Targets};
        let needs_pods = [
            Addon,
            Cni,
            Controller,
            ControllerRole,
            Nodes,
            Pods,
            Service,
            Targets,
        ];
        self.checks.retain(|check| {
            check.status == CheckStatus::Unknown || !needs_pods.contains(&check.link)
        });
        self.sleep = Some(sleep);
    }

    pub fn with(&self, status: CheckStatus) -> impl Iterator<Item = &Check> {
        self.checks
            .iter()
            .filter(move |check| check.status == status)
    }

    pub(super) fn record(&mut self, link: Link, subject: &str, checked: Checked) {
        let outcome = checked.map_or_else(
            |failure| failure,
            |seen| Failure {
                status: CheckStatus::Ok,
                ..link.broken(seen, "")
            },
        );
        self.add(link, subject, outcome);
    }

    /// Records only a failure, and passes a value on.
    pub(super) fn require<T>(
        &mut self,
        link: Link,
        subject: &str,
        checked: Checked<T>,
    ) -> Option<T> {
        checked
            .map_err(|failure| self.add(link, subject, failure))
            .ok()
    }

    /// One cause is told once, however many things it breaks.
    fn add(&mut self, link: Link, subject: &str, outcome: Failure) {
        let link = outcome.link.unwrap_or(link);
        let same = self.checks.iter_mut().find(|check| {
            (check.link, check.status, &check.finding) == (link, outcome.status, &outcome.finding)
        });
        match same {
            Some(check) if check.subjects.iter().any(|known| known == subject) => {}
            Some(check) => check.subjects.push(subject.to_owned()),
            None => self.checks.push(Check {
                link,
                status: outcome.status,
                subjects: vec![subject.to_owned()],
                finding: outcome.finding,
                trace: outcome.trace,
            }),
        }
    }
}
