//! The roles that pods hold, through Pod Identity or IRSA.

use std::collections::BTreeMap;

use eksup_config::Identity;
use eksup_engine::{Dependency, Input};

use super::cluster::ClusterRef;
use super::roles::{RolePurpose, role};
use super::{Blueprint, Inputs};
use crate::kinds::eks::PodIdentity;
use crate::kinds::iam::Statement;
use crate::kinds::kube::{Object, PodCredentials};

/// On a ServiceAccount, it names the role that its pods assume through IRSA.
pub(super) const ROLE_ANNOTATION: &str = "eks.amazonaws.com/role-arn";

/// The role of a service account's pods.
pub(crate) struct WorkloadRole {
    /// For the ServiceAccount: the role's ARN under IRSA, and nothing under Pod Identity.
    pub annotations: Input<BTreeMap<String, String>>,
    /// The role, and what ties it to the account.
    ready: Vec<Dependency>,
    /// The check for an account that this run gives a role, or another one.
    check: Option<PodCredentials>,
    /// What serves the credentials to the pods of such an account.
    agent: Option<Dependency>,
}

impl WorkloadRole {
    /// What must precede the pods. A pod is given its credentials only as it is made, and EKS
    /// learns of a new role some seconds late. `account` is the ServiceAccount, unless a chart brings it.
    pub fn before_pods(&self, out: &mut Blueprint, account: Option<Dependency>) -> Vec<Dependency> {
        let mut ready = self.ready.clone();
        ready.extend(account);
        // A chart annotates its own account, so under IRSA nothing can be awaited before it.
        let is_awaited = |check: &PodCredentials| account.is_some() || check.irsa_role.is_none();
        if let Some(check) = self.check.clone().filter(is_awaited) {
            let key = format!("{}/{}", check.namespace, check.service_account);
            let after = ready.clone();
            let check = out.graph.check(&key, move |r| {
                r.after(&after);
                check.clone()
            });
            ready.push(check.ready());
            ready.extend(self.agent);
        }
        ready
    }
}

/// A Kubernetes service account, and how it proves who it is.
#[derive(Clone, Copy)]
pub(crate) struct Workload<'a> {
    pub identity: Identity,
    pub namespace: &'a str,
    pub service_account: &'a str,
}

impl Workload<'_> {
    /// How the account's pods get a role before this run, and that role's ARN.
    pub fn live_role(self, inputs: &Inputs<'_>) -> Option<(Identity, String)> {
        let key = format!("{}/{}", self.namespace, self.service_account);
        let annotated = || {
            let account = (inputs.inventory).get::<Object>(&format!("serviceaccount/{key}"))?;
            let role = account.spec.annotation(ROLE_ANNOTATION)?;
            Some((Identity::Irsa, role.to_owned()))
        };
        let associated = inputs.inventory.get::<PodIdentity>(&key);
        let held = associated.map(|live| (Identity::PodIdentity, live.spec.role_arn));
        held.or_else(annotated)
    }

    /// `None` if the account's pods get that role already.
    fn check(self, inputs: &Inputs<'_>, purpose: &RolePurpose<'_>) -> Option<PodCredentials> {
        let planned = purpose.planned_arn(inputs.env);
        let is_new = self.live_role(inputs) != Some((self.identity, planned.clone()));
        is_new.then(|| PodCredentials {
            namespace: self.namespace.to_owned(),
            service_account: self.service_account.to_owned(),
            irsa_role: (self.identity == Identity::Irsa).then_some(planned),
        })
    }

    fn subject(self) -> String {
        format!(
            "system:serviceaccount:{}:{}",
            self.namespace, self.service_account
        )
    }
}

/// A role for a service account, with all that lets its pods assume it.
pub(super) fn workload_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    cluster: &ClusterRef,
    workload: Workload<'_>,
    purpose: RolePurpose<'_>,
) -> WorkloadRole {
    let check = workload.check(inputs, &purpose);
    let arn = trusting_role(inputs, out, cluster, workload, purpose);
    if workload.identity == Identity::Irsa {
        return WorkloadRole {
            annotations: Input::new(move |r| [(ROLE_ANNOTATION.to_owned(), arn.get(r))].into()),
            ready: vec![cluster.oidc_provider(inputs, out).ready()],
            check,
            agent: None,
        };
    }
    WorkloadRole {
        annotations: Input::default(),
        ready: vec![associate(inputs, out, workload, arn, cluster.ready.clone())],
        check,
        agent: cluster.pod_identity_agent.get(),
    }
}

fn associate(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    workload: Workload<'_>,
    arn: Input<String>,
    active: Vec<Dependency>,
) -> Dependency {
    let namespace = workload.namespace.to_owned();
    let service_account = workload.service_account.to_owned();
    let key = format!("{namespace}/{service_account}");
    let association = out.add(inputs, &key, move |r, tags| {
        r.after(&active);
        PodIdentity {
            namespace: namespace.clone(),
            service_account: service_account.clone(),
            role_arn: arn.get(r),
            target_role_arn: None,
            tags,
        }
    });
    association.ready()
}

/// A role that pods assume through what an existing cluster has.
pub(super) fn existing_cluster_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    workload: Workload<'_>,
    purpose: RolePurpose<'_>,
) -> WorkloadRole {
    let check = workload.check(inputs, &purpose);
    let cluster = inputs.facts.existing.as_ref().map(|cluster| &cluster.found);
    if workload.identity == Identity::PodIdentity {
        let trust = pod_identity_trust(cluster.map_or("", |found| &found.arn), workload);
        let arn = role(inputs, out, Input::fixed(trust), purpose).arn;
        return WorkloadRole {
            annotations: Input::default(),
            ready: vec![associate(inputs, out, workload, arn, Vec::new())],
            check,
            agent: None,
        };
    }
    let issuer = cluster.map_or("", |found| found.issuer.trim_start_matches("https://"));
    irsa_role(inputs, out, (workload, issuer), purpose, check)
}

/// A role that a preview's pods assume through the OIDC provider of its host.
pub(super) fn preview_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    workload: Workload<'_>,
    purpose: RolePurpose<'_>,
) -> WorkloadRole {
    let (host, subject) = (
        inputs.config.host.as_deref().unwrap_or_default(),
        workload.subject(),
    );
    if inputs.facts.host_issuer.is_none() {
        out.refuse(
            format!("{host} has no IAM OIDC provider, through which the pods of {} would assume their role", workload.service_account),
            format!("set loadBalancerController.enabled, or `identity: irsa` on a service account, and run `eksup up` on {host}"),
        );
    }
    let check = workload.check(inputs, &purpose);
    if let Some(arn) = purpose.existing().filter(|_| check.is_some()) {
        out.warn(
            format!("the preview's pods can assume {arn} only if it trusts {subject} at the OIDC provider of {host}"),
            "extend that role's trust policy, or give previews a role of their own",
        );
    }
    let issuer = inputs.facts.host_issuer.as_deref().unwrap_or_default();
    irsa_role(inputs, out, (workload, issuer), purpose, check)
}

/// For an issuer whose provider is not ours.
fn irsa_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    (workload, issuer): (Workload<'_>, &str),
    purpose: RolePurpose<'_>,
    check: Option<PodCredentials>,
) -> WorkloadRole {
    let trust = web_identity_trust(
        &inputs.env.iam_arn("oidc-provider"),
        issuer,
        &workload.subject(),
    );
    let arn = role(inputs, out, Input::fixed(trust), purpose).arn;
    WorkloadRole {
        annotations: Input::new(move |r| [(ROLE_ANNOTATION.to_owned(), arn.get(r))].into()),
        ready: Vec::new(),
        check,
        agent: None,
    }
}

fn pod_identity_trust(cluster_arn: &str, workload: Workload<'_>) -> Statement {
    let mut trust = Statement::allow(["sts:AssumeRole", "sts:TagSession"])
        .by("Service", "pods.eks.amazonaws.com");
    for (tag, value) in [
        ("eks-cluster-arn", cluster_arn),
        ("kubernetes-namespace", workload.namespace),
        ("kubernetes-service-account", workload.service_account),
    ] {
        trust = trust.when("StringEquals", &format!("aws:RequestTag/{tag}"), value);
    }
    trust
}

fn web_identity_trust(providers: &str, issuer: &str, subject: &str) -> Statement {
    let claim = |name| format!("{issuer}:{name}");
    Statement::allow(["sts:AssumeRoleWithWebIdentity"])
        .by("Federated", format!("{providers}/{issuer}"))
        .when("StringEquals", &claim("aud"), "sts.amazonaws.com")
        .when("StringEquals", &claim("sub"), subject)
}

/// The ARN of a role that trusts a service account. Tying the two together is left to the caller.
pub(super) fn trusting_role(
    inputs: &Inputs<'_>,
    out: &mut Blueprint,
    cluster: &ClusterRef,
    workload: Workload<'_>,
    purpose: RolePurpose<'_>,
) -> Input<String> {
    let env = inputs.env;
    let trust = match workload.identity {
        Identity::PodIdentity => {
            let cluster = env.arn("eks", &format!("cluster/{}", env.cluster_name()));
            Input::fixed(pod_identity_trust(&cluster, workload))
        }
        Identity::Irsa => {
            let providers = env.iam_arn("oidc-provider");
            let (provider, subject) = (cluster.oidc_provider(inputs, out), workload.subject());
            provider
                .input(move |provider| web_identity_trust(&providers, &provider.issuer, &subject))
        }
    };
    role(inputs, out, trust, purpose).arn
}
