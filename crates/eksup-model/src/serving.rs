//! Whether an app serves: the one judgement that `up`, `status`, `drift` and `doctor` share.

mod balancer;
mod certificate;
pub(crate) mod group;
mod hazards;
mod moves;
mod route;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

pub use balancer::{Action, Balancer, BalancerState, Listener, Rule, TargetGroup};
pub use certificate::Certificate;
pub use hazards::{hazards, protected_load_balancers, undeletable};
pub use moves::moves_with_new_pods;
pub use route::Route;

use crate::diagnosis::observations::Target;

/// The controller tries a failed group again at least every 1000 s, and reports each failure. It
/// drops events when it has too many, so an older failure may have ended without a word.
const FAILURE_LIFETIME: Duration = Duration::from_secs(20 * 60);
/// For the same reason, its answer to a change is waited for no longer than this.
const ANSWER_PATIENCE: Duration = Duration::from_secs(30);

/// What Kubernetes says of one Ingress of an app.
#[derive(Clone, Debug)]
pub struct App {
    pub route: Route,
    pub pods: Pods,
    pub report: Option<Report>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pods {
    Ready,
    /// It is scaled to zero, so it has a rule and no target.
    NoneWanted,
    Waiting(String),
}

/// The controller's latest event on an Ingress.
#[derive(Clone, Debug)]
pub struct Report {
    pub at: Timestamp,
    pub failure: Option<String>,
}

/// The first broken link between a request and a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// The controller cannot carry the Ingress out, for this reason.
    Refused(String),
    NoLoadBalancer,
    LoadBalancerStarting,
    LoadBalancerFailed(String),
    NoListener(u16),
    NoRule(u16),
    /// The rule of this priority comes first, and takes all of its requests.
    Shadowed {
        port: u16,
        priority: u32,
    },
    Pods(String),
    NoTarget,
    Targets {
        healthy: usize,
        all: usize,
        why: String,
    },
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub route: Route,
    /// `None` if it serves.
    pub problem: Option<Problem>,
}

impl App {
    /// `is_handover` holds while an Ingress that is about to be deleted may still come first.
    pub fn judge(&self, balancers: &[Balancer], now: Timestamp, is_handover: bool) -> Verdict {
        Verdict {
            route: self.route.clone(),
            problem: self.trace(balancers, now, is_handover).err(),
        }
    }

    /// Whether the load balancer may still show what the Ingress said before its last change.
    pub fn awaits_controller(&self, now: Timestamp) -> bool {
        self.route.written_at.is_some_and(|written| {
            now.duration_since(written).unsigned_abs() < ANSWER_PATIENCE
                && self.report.as_ref().is_none_or(|last| last.at < written)
        })
    }

    fn trace(
        &self,
        balancers: &[Balancer],
        now: Timestamp,
        is_handover: bool,
    ) -> Result<(), Problem> {
        if let Some(Report {
            at,
            failure: Some(why),
        }) = &self.report
            && now.duration_since(*at).unsigned_abs() < FAILURE_LIFETIME
        {
            return Err(Problem::Refused(why.clone()));
        }
        let group = self.route.follow(balancers, is_handover)?;
        match (&self.pods, group) {
            (Pods::Waiting(on), Some(_)) => Err(Problem::Pods(on.clone())),
            (Pods::Ready, Some(group)) => health(&group.targets),
            _ => Ok(()),
        }
    }
}

/// Targets that are draining belong to the last rollout, and do not count.
fn health(targets: &[Target]) -> Result<(), Problem> {
    let current = targets
        .iter()
        .filter(|target| !target.state.ends_with("draining"));
    let (healthy, ailing): (Vec<_>, Vec<_>) = current.partition(|one| one.state == "healthy");
    match ailing.first() {
        None if healthy.is_empty() => Err(Problem::NoTarget),
        None => Ok(()),
        Some(first) => Err(Problem::Targets {
            healthy: healthy.len(),
            all: healthy.len() + ailing.len(),
            why: format!("{}: {}", first.reason, first.description),
        }),
    }
}

impl Problem {
    /// Whether the load balancer differs from what the Ingress asks for.
    pub fn is_drift(&self) -> bool {
        matches!(
            self,
            Self::NoListener(_) | Self::NoRule(_) | Self::Shadowed { .. }
        )
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(why) => write!(f, "the load balancer controller reports {why}"),
            Self::NoLoadBalancer => f.write_str("it has no load balancer"),
            Self::LoadBalancerStarting => f.write_str("its load balancer is not active yet"),
            Self::LoadBalancerFailed(why) => {
                write!(f, "its load balancer could not be set up: {why}")
            }
            Self::NoListener(port) => write!(f, "its load balancer has no listener on port {port}"),
            Self::NoRule(port) => write!(f, "the listener on port {port} has no rule for it"),
            Self::Shadowed { port, priority } => write!(
                f,
                "rule {priority} of the listener on port {port} comes first, and takes its requests"
            ),
            Self::Pods(on) => f.write_str(on),
            Self::NoTarget => f.write_str("no target is registered"),
            Self::Targets { healthy, all, why } => {
                write!(f, "{healthy} of {all} targets are healthy ({why})")
            }
        }
    }
}
