//! What one Ingress of an app asks of its load balancer.

use eksup_engine::{Address, Inventory, Kind};
use jiff::Timestamp;
use k8s_openapi::api::networking::v1::IngressSpec;

use super::{Action, Balancer, BalancerState, Listener, Problem, Rule, TargetGroup};
use crate::dns::ZONE_ANNOTATION;
use crate::kinds::kube::{
    ACTION_PORT, Json, MOVED_SUFFIX, NAME_LABEL, Object, REDIRECT_SUFFIX, managed_fields, marks,
};

#[derive(Clone, Debug)]
pub struct Route {
    /// The Ingress's.
    pub key: String,
    pub namespace: String,
    pub app: String,
    pub group: String,
    pub scheme: String,
    pub host: String,
    pub path: String,
    /// The listeners that must have its rule.
    pub ports: Vec<u16>,
    /// The controller's name for its target group. One that redirects has none.
    pub target_group: Option<String>,
    /// The DNS name in its status; empty until it has one.
    pub load_balancer: String,
    /// The ID of the zone in which eksup keeps its host's record.
    pub zone: Option<String>,
    /// The ARN; empty for plain HTTP.
    pub certificate: String,
    /// When eksup last changed it.
    pub written_at: Option<Timestamp>,
}

impl Route {
    /// `None` unless it is an Ingress as eksup makes one for an app.
    pub fn of(ingress: &Object) -> Option<Self> {
        let (namespace, name) = (ingress.namespace(), ingress.name());
        let (app, group) = (
            ingress.label(NAME_LABEL)?,
            ingress.alb_annotation("group.name"),
        );
        let spec: IngressSpec = ingress.is("ingress").then(|| ingress.spec())?;
        let rule = spec.rules?.into_iter().next()?;
        let path = rule.http?.paths.into_iter().next()?;
        let is_ours = ingress.label(marks::MANAGED_BY_LABEL) == Some(marks::FIELD_MANAGER)
            && ingress.has_alb_class()
            && path.path_type == "Prefix"
            && !group.is_empty();
        let service = path.backend.service?;
        let port = service.port?;
        let port = port.name.or(port.number.map(|number| number.to_string()))?;
        let suffix = name.strip_prefix(app).filter(|_| is_ours)?;
        let target_group = match suffix.trim_start_matches(MOVED_SUFFIX) {
            REDIRECT_SUFFIX if port == ACTION_PORT => None,
            "" if service.name == app && port != ACTION_PORT => {
                Some(format!("{namespace}/{name}-{app}:{port}"))
            }
            _ => return None,
        };
        let written_at = managed_fields::own_entry(&ingress.manifest)
            .and_then(|entry| entry["time"].text().parse().ok());
        Some(Self {
            key: ingress.key(),
            namespace: namespace.to_owned(),
            app: app.to_owned(),
            group: group.to_owned(),
            scheme: ingress.alb_annotation("scheme").to_owned(),
            host: rule.host?,
            path: path.path.unwrap_or_default(),
            ports: ingress.alb().listeners().into_keys().collect(),
            target_group,
            load_balancer: ingress.output().load_balancer,
            zone: ingress.annotation(ZONE_ANNOTATION).map(str::to_owned),
            certificate: ingress.alb_annotation("certificate-arn").to_owned(),
            written_at,
        })
    }

    /// Those of the apps that exist.
    pub fn all(inventory: &Inventory) -> Vec<Self> {
        let objects = inventory.all::<Object>();
        objects.filter_map(|live| Self::of(&live.spec)).collect()
    }

    pub fn address(&self) -> Address {
        Address::new(Object::NAME, &self.key)
    }

    pub fn owns(&self, found: &TargetGroup) -> bool {
        found.group == self.group && self.target_group.as_ref() == Some(&found.resource)
    }

    /// Follows a request through the load balancer, to the route's target group if it has one.
    pub fn follow<'a>(
        &self,
        balancers: &'a [Balancer],
        is_handover: bool,
    ) -> Result<Option<&'a TargetGroup>, Problem> {
        // After a change of scheme, the status goes on naming the old one for a while.
        let is_own = |found: &&Balancer| {
            found.dns_name.eq_ignore_ascii_case(&self.load_balancer)
                && (self.scheme.is_empty() || found.scheme == self.scheme)
        };
        let balancer = (balancers.iter().find(is_own)).ok_or(Problem::NoLoadBalancer)?;
        match &balancer.state {
            BalancerState::Active => {}
            BalancerState::Starting => return Err(Problem::LoadBalancerStarting),
            BalancerState::Failed(why) => return Err(Problem::LoadBalancerFailed(why.clone())),
        }
        let mut reached = None;
        for port in &self.ports {
            let listener = (balancer.listeners.iter().find(|one| one.port == *port))
                .ok_or(Problem::NoListener(*port))?;
            reached = self.through(balancer, listener, is_handover)?.or(reached);
        }
        match self.ports.first() {
            Some(port) if reached.is_none() && self.target_group.is_some() && !is_handover => {
                Err(Problem::NoRule(*port))
            }
            _ => Ok(reached),
        }
    }

    fn through<'a>(
        &self,
        balancer: &'a Balancer,
        listener: &Listener,
        is_handover: bool,
    ) -> Result<Option<&'a TargetGroup>, Problem> {
        // With `ssl-redirect` on any Ingress of the group, the controller gives it no rules.
        if listener.rules.is_empty() && listener.default_action == Action::Redirect {
            return Ok(None);
        }
        let own_group = |rule: &Rule| {
            let mut groups = balancer.target_groups.iter();
            groups.find(|found| self.owns(found) && rule.target_groups().contains(&found.arn))
        };
        let is_own = |rule: &&Rule| match self.target_group {
            Some(_) => own_group(rule).is_some(),
            None => rule.action == Action::Redirect,
        };
        let mut covering = listener.rules.iter().filter(|rule| rule.covers(self));
        let first = (covering.clone()).find(|rule| !rule.is_conditional || is_own(rule));
        let port = listener.port;
        match (covering.find(is_own), first) {
            (Some(own), Some(first)) if first.priority < own.priority && !is_handover => {
                let priority = first.priority;
                Err(Problem::Shadowed { port, priority })
            }
            (Some(own), _) => Ok(own_group(own)),
            // The controller leaves out a rule that a redirect hides.
            (None, Some(first)) if is_handover && first.action == Action::Redirect => Ok(None),
            (None, _) => Err(Problem::NoRule(port)),
        }
    }
}
