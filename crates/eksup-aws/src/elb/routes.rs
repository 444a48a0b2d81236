//! The apps' load balancers, from their listeners to the health of their targets.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancingv2::types::{self as sdk, ActionTypeEnum, LoadBalancerStateEnum};
use eksup_engine::{Class, Result};
use eksup_model::diagnosis::observations::Target;
use eksup_model::facts::ownership::ingress_marks;
use eksup_model::serving::{Action, Balancer, BalancerState, Listener, Route, Rule, TargetGroup};

use crate::Aws;
use crate::error::OrFault;
use crate::fan_out::read_each;
use crate::values::{text, word};

/// The controller may delete any of these between two calls, so the whole is read again.
const JUST_DELETED: &[&str] = &[
    "ListenerNotFound",
    "LoadBalancerNotFound",
    "TargetGroupNotFound",
];

impl Aws {
    /// The load balancers that these routes name.
    pub async fn balancers(&self, routes: &[Route]) -> Result<Vec<Balancer>> {
        if routes.iter().all(|route| route.load_balancer.is_empty()) {
            return Ok(Vec::new());
        }
        let all = self.every_load_balancer().await?;
        self.balancers_among(&all, routes).await
    }

    pub(super) async fn balancers_among(
        &self,
        all: &[sdk::LoadBalancer],
        routes: &[Route],
    ) -> Result<Vec<Balancer>> {
        let reads = all.iter().map(|found| async move {
            let name = found.dns_name().unwrap_or_default();
            let own: Vec<_> = (routes.iter())
                .filter(|route| !name.is_empty() && route.load_balancer.eq_ignore_ascii_case(name))
                .collect();
            if own.is_empty() {
                return Ok(None);
            }
            self.balancer(found, &own).await.map(Some)
        });
        (read_each(reads.collect()).await).class_on(Class::Transient, JUST_DELETED)
    }

    async fn balancer(&self, found: &sdk::LoadBalancer, routes: &[&Route]) -> Result<Balancer> {
        let request = (self.elb().describe_listeners())
            .set_load_balancer_arn(found.load_balancer_arn.clone());
        let listed = all!(request).await?;
        let listeners = read_each(listed.iter().map(|one| self.listener(one)).collect()).await?;
        let arns: BTreeSet<_> = (listeners.iter().flat_map(|listener| &listener.rules))
            .filter(|rule| routes.iter().any(|route| rule.covers(route)))
            .flat_map(Rule::target_groups)
            .cloned()
            .collect();
        let tagged = self.elb_tags(&Vec::from_iter(arns)).await?.into_iter();
        let groups = tagged.map(|(arn, tags)| {
            let (group, resource) = ingress_marks(&tags);
            TargetGroup {
                arn,
                group: group.cloned().unwrap_or_default(),
                resource: resource.cloned().unwrap_or_default(),
                targets: Vec::new(),
            }
        });
        let reads = groups
            .filter(|group| routes.iter().any(|route| route.owns(group)))
            .map(|group| async move {
                let targets = self.target_health(&group.arn).await?;
                Ok(Some(TargetGroup { targets, ..group }))
            });
        let target_groups = read_each(reads.collect()).await?;
        Ok(Balancer {
            dns_name: text(found.dns_name()),
            scheme: word(found.scheme()),
            state: state(found),
            listeners,
            target_groups,
        })
    }

    async fn listener(&self, found: &sdk::Listener) -> Result<Option<Listener>> {
        let request = (self.elb().describe_rules()).set_listener_arn(found.listener_arn.clone());
        let mut rules: Vec<_> = all!(request).await?.iter().filter_map(rule).collect();
        rules.sort_by_key(|rule| rule.priority);
        let port = found.port.and_then(|port| port.try_into().ok());
        Ok(port.map(|port| Listener {
            port,
            rules,
            default_action: action(found.default_actions()),
        }))
    }

    pub(crate) async fn target_health(&self, group: &str) -> Result<Vec<Target>> {
        let request = self.elb().describe_target_health().target_group_arn(group);
        let reply = request.send().await.or_fault()?;
        let target = |found: &sdk::TargetHealthDescription| {
            let health = found.target_health();
            Target {
                port: found.target().and_then(|target| target.port),
                state: word(health.and_then(|health| health.state())),
                reason: word(health.and_then(|health| health.reason())),
                description: text(health.and_then(|health| health.description())),
            }
        };
        let found = reply.target_health_descriptions().iter();
        Ok(found.map(target).collect())
    }
}

fn state(found: &sdk::LoadBalancer) -> BalancerState {
    let state = found.state();
    match state.and_then(|state| state.code()) {
        Some(LoadBalancerStateEnum::Active | LoadBalancerStateEnum::ActiveImpaired) => {
            BalancerState::Active
        }
        Some(LoadBalancerStateEnum::Failed) => {
            let why = state.and_then(|state| state.reason());
            BalancerState::Failed(why.unwrap_or("AWS gives no reason").to_owned())
        }
        _ => BalancerState::Starting,
    }
}

/// `None` for the default rule, whose priority is no number.
fn rule(found: &sdk::Rule) -> Option<Rule> {
    let mut rule = Rule {
        priority: found.priority()?.parse().ok()?,
        hosts: Vec::new(),
        paths: Vec::new(),
        is_conditional: false,
        action: action(found.actions()),
    };
    for condition in found.conditions() {
        // A condition holds its values in one of two places, by how it was written.
        let hosts = condition.host_header_config().map(|config| config.values());
        let paths = (condition.path_pattern_config()).map(|config| config.values());
        let values = [condition.values(), hosts.or(paths).unwrap_or_default()].concat();
        match condition.field() {
            Some("host-header") if !values.is_empty() => rule.hosts = values,
            Some("path-pattern") if !values.is_empty() => rule.paths = values,
            _ => rule.is_conditional = true,
        }
    }
    Some(rule)
}

/// An action that signs the user in comes before the one that routes.
fn action(actions: &[sdk::Action]) -> Action {
    let routing = actions.iter().find_map(|action| match action.r#type()? {
        ActionTypeEnum::Forward => {
            let weighted = (action.forward_config().into_iter())
                .flat_map(|config| config.target_groups())
                .filter(|group| group.weight != Some(0))
                .filter_map(|group| group.target_group_arn.clone());
            let arns = weighted.chain(action.target_group_arn.clone());
            Some(Action::Forward(arns.collect()))
        }
        ActionTypeEnum::Redirect => Some(Action::Redirect),
        _ => None,
    });
    routing.unwrap_or(Action::Respond)
}
