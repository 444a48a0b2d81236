//! The apps' Ingresses, and the load balancer that the controller builds from each group of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::repeat_n;

use crate::alb::{self, Annotations, Effect, HTTP_PORT, PREFIX, Protocol, Setting};
use crate::report::Report;
use crate::resolve::runs_on_fargate;
use crate::{App, Config, IpFamily, Scheme};

/// A load balancer's quota. An app takes one rule on each listener, and one to redirect to HTTPS.
const MAX_RULES: usize = 100;
const MAX_CERTIFICATES: usize = 25;
const SPLIT: &str = "move some apps to a load balancer of their own with `group`";
const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

/// Annotations that follow from an app's own keys.
const DERIVED: [(&str, &str); 3] = [
    ("scheme", "scheme"),
    ("group.name", "group"),
    ("certificate-arn", "certificate"),
];

/// An app that has a `host`.
struct Member<'a> {
    name: &'a str,
    app: &'a App,
    alb: Annotations,
    /// Those of its redirect too.
    settings: Vec<Setting>,
}

impl<'a> Member<'a> {
    fn new(name: &'a str, app: &'a App) -> Self {
        let alb = app.alb();
        let mut settings = alb.settings();
        if app.redirect_port().is_some() {
            let key = format!("{PREFIX}inbound-cidrs");
            let inbound = alb.get("inbound-cidrs").map(|ranges| (&*key, ranges));
            settings.extend(Annotations::among(inbound).settings());
        }
        Self {
            name,
            app,
            alb,
            settings,
        }
    }

    fn key(&self, key: &str) -> String {
        format!("apps.{}.{key}", self.name)
    }

    fn annotation(&self, name: &str) -> String {
        match name {
            "scheme" => self.key(name),
            _ => self.key(&format!("annotations.{PREFIX}{name}")),
        }
    }
}

pub(super) fn check(config: &Config, report: &mut Report) {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, app) in config.apps.iter().filter(|(_, app)| app.host.is_some()) {
        let group = app.group_in(&config.name);
        groups
            .entry(group)
            .or_default()
            .push(Member::new(name, app));
    }
    let mut names = HashMap::new();
    for (group, members) in &mut groups {
        if config.has_own_cluster() {
            platform(config, members, report);
        }
        // What follows from a value that is wrong in itself would only distract.
        members.retain(|member| annotations(config, member, report));
        for member in members.iter() {
            targets(config, member, report);
            let name = member.alb.get("load-balancer-name").map(str::to_lowercase);
            let first = name.map(|name| *names.entry(name).or_insert(group));
            if let Some(other) = first.filter(|other| *other != group) {
                let message = format!("the load balancer of the group `{other}` has this name");
                let hint = "choose another name, or give the apps one `group`";
                report.error(&member.annotation("load-balancer-name"), message, hint);
            }
        }
        quotas(members, report);
        conflicts(members, report);
        restrictions(members, report);
        encryption(members, report);
    }
}

/// What a group needs of the cluster and the network.
fn platform(config: &Config, members: &[Member<'_>], report: &mut Report) {
    let network = &config.network;
    let names_subnets = members.iter().any(|one| one.alb.get("subnets").is_some());
    let lacks_public_subnets = network.public_subnets.len() < 2
        && match network.vpc {
            Some(_) => !names_subnets,
            None => report.given("network.publicSubnets"),
        }
        && !report.is_unreadable("network.publicSubnets");
    for member in members {
        let controller = &config.load_balancer_controller;
        if !controller.enabled && !controller.existing && config.auto_mode.is_none() {
            let hint = "remove `host`, or enable `loadBalancerController`";
            report.error(&member.key("host"), "no controller would serve it", hint);
        }
        if member.app.scheme == Scheme::InternetFacing && lacks_public_subnets {
            let message = "a public load balancer needs public subnets";
            let hint = "list two `network.publicSubnets`, or use `scheme: internal`";
            report.error(&member.key("host"), message, hint);
        }
        let address_type = member.alb.get("ip-address-type").unwrap_or_default();
        if address_type.starts_with("dualstack")
            && network.vpc.is_none()
            && network.ip_family != IpFamily::Ipv6
        {
            report.error(
                &member.annotation("ip-address-type"),
                "the load balancer's subnets have no IPv6 range",
                "remove the annotation, or use `network.ipFamily: ipv6`",
            );
        }
    }
}

/// Returns whether each of the app's annotations is right by itself.
fn annotations(config: &Config, member: &Member<'_>, report: &mut Report) -> bool {
    let mut is_sound = true;
    for (key, value) in &member.app.annotations {
        let name = key.strip_prefix(PREFIX).unwrap_or_default();
        let derived = DERIVED.iter().find(|(derived, _)| *derived == name);
        let (message, hint) = if let Some((_, own)) = derived {
            (
                "eksup sets this annotation",
                format!("use the app's `{own}`"),
            )
        } else if key == CLASS_ANNOTATION && value != "alb" {
            (
                "an app's Ingress has the class `alb`",
                "remove the annotation".to_owned(),
            )
        } else if config.is_preview()
            && (alb::is_shared(name) || name == "group.order")
            && !(name == "listen-ports" && config.derivation.is_some())
        {
            (
                "it would change the host's load balancer",
                "set it on an app of the host".to_owned(),
            )
        } else if let Some(expected) = alb::expected(&member.alb, name) {
            (
                "the load balancer cannot be built with this value",
                format!("use {expected}"),
            )
        } else {
            continue;
        };
        report.error(&member.key(&format!("annotations.{key}")), message, hint);
        is_sound = false;
    }
    is_sound
}

fn targets(config: &Config, member: &Member<'_>, report: &mut Report) {
    let alb = &member.alb;
    if alb.has_instance_targets() && config.has_own_cluster() {
        let labels = [("app.kubernetes.io/name", member.name)];
        let obstacle = if config.network.ip_family == IpFamily::Ipv6 {
            Some("an IPv6 cluster takes only `ip` targets")
        } else if !config.has_ec2_nodes() || runs_on_fargate(config, &member.app.namespace, &labels)
        {
            Some("the app runs on Fargate, which takes only `ip` targets")
        } else {
            None
        };
        if let Some(message) = obstacle {
            report.error(
                &member.annotation("target-type"),
                message,
                "remove the annotation",
            );
        }
    }
    // These two are the controller's defaults.
    let [interval, timeout] = [
        ("healthcheck-interval-seconds", 15),
        ("healthcheck-timeout-seconds", 5),
    ]
    .map(|(name, default)| {
        (
            name,
            alb.get(name)
                .and_then(|text| text.parse().ok())
                .unwrap_or(default),
        )
    });
    if timeout.1 >= interval.1 {
        let given = if alb.get(timeout.0).is_some() {
            timeout.0
        } else {
            interval.0
        };
        report.error(
            &member.annotation(given),
            format!(
                "the health check's timeout of {} s must be less than its interval of {} s",
                timeout.1, interval.1
            ),
            format!("lower `{}`, or raise `{}`", timeout.0, interval.0),
        );
    }
    // The controller looks a name up among the Service's ports, and takes it only for a node port.
    let is_port = |port: &str| {
        port == "traffic-port"
            || port.parse::<u16>().is_ok_and(|number| number > 0)
            || (port == "http" && alb.has_instance_targets())
    };
    if alb
        .get("healthcheck-port")
        .is_some_and(|port| !is_port(port))
    {
        report.error(
            &member.annotation("healthcheck-port"),
            "the controller cannot find this port",
            "use a number, or `traffic-port`",
        );
    }
}

fn quotas(members: &[Member<'_>], report: &mut Report) {
    let redirects_all = members.iter().any(|one| one.alb.ssl_redirect().is_some());
    let mut rules = members.iter().flat_map(|member| {
        let listeners = member.alb.listeners().into_values();
        let listeners = listeners.chain(member.app.redirect_port().map(|_| Protocol::Http));
        let with_rules = listeners.filter(|one| !redirects_all || *one == Protocol::Https);
        repeat_n(member, with_rules.count())
    });
    let count = rules.clone().count();
    if let Some(member) = rules.nth(MAX_RULES) {
        let message = format!(
            "{} apps share a load balancer and need {count} rules, but it holds {MAX_RULES}",
            members.len()
        );
        report.error(&member.key("host"), message, SPLIT);
    }
    let mut certificates = HashSet::new();
    let is_new = |member: &&Member<'_>| {
        let managed = (member.app.host.clone()).filter(|_| member.app.has_managed_certificate);
        let arn = member.app.certificate.clone().or(managed);
        arn.is_some_and(|arn| certificates.insert(arn))
    };
    if let Some(member) = members.iter().filter(is_new).nth(MAX_CERTIFICATES) {
        let message = format!("a load balancer holds {MAX_CERTIFICATES} certificates");
        report.error(&member.key("certificate"), message, SPLIT);
    }
}

/// After one of these, the controller applies nothing more for the whole group.
fn conflicts(members: &[Member<'_>], report: &mut Report) {
    let mut earlier: Vec<(&Member<'_>, &Setting)> = Vec::new();
    for member in members {
        let mut told = BTreeSet::new();
        for own in &member.settings {
            let clash = earlier.iter().find(|(_, other)| own.conflicts_with(other));
            match clash {
                None => earlier.push((member, own)),
                Some((first, other)) if told.insert(own.to_string()) => report.error(
                    &member.annotation(&own.annotation),
                    format!(
                        "`apps.{}` shares the load balancer and has `{}` for {own}",
                        first.name, other.value
                    ),
                    "make them equal, or give one another `group`",
                ),
                Some(_) => {}
            }
        }
    }
}

/// One app's allow-list would close its neighbours too.
fn restrictions(members: &[Member<'_>], report: &mut Report) {
    let mut told = BTreeSet::new();
    for member in members {
        let mut closed: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for own in member
            .settings
            .iter()
            .filter(|own| own.effect == Effect::Restricts)
        {
            let others = members
                .iter()
                .filter(|other| own.is_imposed_on(&other.settings));
            let names = closed.entry(&own.annotation).or_default();
            names.extend(others.map(|other| other.name));
        }
        for (annotation, others) in closed {
            if !others.is_empty() && told.insert((annotation, others.clone())) {
                let others = quoted(others);
                report.error(
                    &member.annotation(annotation),
                    format!("it acts on the shared load balancer, so it would also restrict who reaches {others}"),
                    format!("give `{}` a `group` of its own, or set the same value on {others}", member.name),
                );
            }
        }
    }
}

fn encryption(members: &[Member<'_>], report: &mut Report) {
    let redirect = (members.iter()).find_map(|one| Some((one, one.alb.ssl_redirect()?)));
    if let Some((member, port)) = redirect {
        let is_served = |one: &Member<'_>| one.alb.listeners().get(&port) == Some(&Protocol::Https);
        let plain = members.iter().filter(|one| one.alb.is_http_only());
        let plain = quoted(plain.map(|one| one.name));
        let at = member.annotation("ssl-redirect");
        if !members.iter().any(is_served) {
            let message = format!("no app of the load balancer serves HTTPS on port {port}");
            let hint = "give the app a `certificate`, which redirects HTTP without this annotation";
            return report.error(&at, message, hint);
        } else if !plain.is_empty() {
            return report.error(
                &at,
                format!("it redirects all HTTP on the shared load balancer, so nothing would reach {plain}"),
                format!("give {plain} a `certificate` or another `group`, or remove it: a `certificate` redirects port {HTTP_PORT} by itself"),
            );
        }
    }
    for member in members {
        let alb = &member.alb;
        let hint = if alb.is_http_only() && member.app.certificate_arn().is_none() {
            "give the app a `certificate`"
        } else {
            "list only HTTPS in `listen-ports`"
        };
        let version = alb.get("backend-protocol-version");
        if let Some(version @ ("GRPC" | "HTTP2")) = version
            && alb.listens_for(Protocol::Http)
            && redirect.is_none()
        {
            let message = format!("a load balancer serves {version} targets only over HTTPS");
            report.error(
                &member.annotation("backend-protocol-version"),
                message,
                hint,
            );
        }
        let is_plain = alb.listens_for(Protocol::Http) && redirect.is_none();
        let bypassed = [
            (
                "auth-type",
                is_plain && alb.get("auth-type").is_some_and(|kind| kind != "none"),
            ),
            (
                "jwt-validation",
                is_plain && alb.get("jwt-validation").is_some(),
            ),
            (
                "mutual-authentication",
                alb.is_http_only()
                    && alb
                        .get("mutual-authentication")
                        .is_some_and(|text| text.contains(r#""verify""#)),
            ),
        ];
        for (name, _) in bypassed.into_iter().filter(|(_, is_bypassed)| *is_bypassed) {
            let message = "the controller ignores it over HTTP, so the app would be open to all";
            report.error(&member.annotation(name), message, hint);
        }
    }
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    names.join(", ")
}
