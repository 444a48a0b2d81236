//! What a change to an Ingress or a LoadBalancer Service can hurt.

use eksup_config::alb::Protocol;
use eksup_engine::{Hazard, Risk};
use ipnet::IpNet;
use serde_json::Value;

use super::{ACTION_PORT, ALB_ANNOTATION, INGRESS_CLASS, Json, Object, managed_fields};

const SERVICE_ANNOTATION: &str = "service.beta.kubernetes.io/";
const PUBLIC: &str = "internet-facing";
const EVERYONE: [&str; 2] = ["0.0.0.0/0", "::/0"];

/// Asked of every object. `before` is absent for a create, and `after` for a delete. What those two
/// can hurt depends on the rest of the plan, and is judged in [`crate::serving::hazards`].
pub(super) fn hazards(before: &Object, after: &Object) -> Vec<Hazard> {
    if !before.has_load_balancer() && !after.has_load_balancer() {
        return Vec::new();
    }
    let after = &with_others_annotations(after, before);
    // The controller's webhook claims a Service only as it is created.
    let is_claimed = !before.manifest["spec"]["loadBalancerClass"].is_null();
    let mut hazards = after.exposures(Some(before), is_claimed);
    let moves = |annotation| after.alb_annotation(annotation) != before.alb_annotation(annotation);
    let name = before.output().load_balancer;
    if before.is("ingress") && (moves("group.name") || moves("scheme")) {
        let message = "it moves to another load balancer, so its DNS record must change";
        hazards.push(Hazard::new(Risk::Outage, message));
    } else if before.is("service") && !name.is_empty() {
        let is_public = |one| Opening::of(one, is_claimed).map(|opening| opening.is_public);
        if is_public(before) != is_public(after) {
            let message = format!("its load balancer is deleted, and with it the DNS name {name}");
            hazards.push(Hazard::new(Risk::Outage, message));
        }
    }
    hazards
}

/// An apply leaves the annotations that others have set.
fn with_others_annotations(wanted: &Object, live: &Object) -> Object {
    let ours = managed_fields::own_entry(&live.manifest)
        .map_or(&Value::Null, |entry| &entry["fieldsV1"]["f:metadata"]);
    let mut manifest = Value::clone(&wanted.manifest);
    for (key, value) in live.manifest["metadata"]["annotations"].entries() {
        let own = &mut manifest["metadata"]["annotations"][key];
        if own.is_null() && ours["f:annotations"][format!("f:{key}")].is_null() {
            *own = value.clone();
        }
    }
    manifest.into()
}

impl Object {
    /// Whether it is an Ingress of the load balancer controller's.
    pub(crate) fn is_on_alb(&self) -> bool {
        let annotated = self.annotation("kubernetes.io/ingress.class");
        self.is("ingress")
            && (self.has_alb_class()
                || annotated == Some(INGRESS_CLASS)
                || !self.alb_annotation("scheme").is_empty())
    }

    pub(crate) fn shares_load_balancer_with(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|one| one.alb_annotation("scheme"));
        let group = self.alb_annotation("group.name");
        let is_itself = || self.key() == other.key();
        self.is_on_alb()
            && group == other.alb_annotation("group.name")
            && if group.is_empty() {
                is_itself() && (own == PUBLIC) == (theirs == PUBLIC)
            } else {
                own == theirs || own.is_empty() || theirs.is_empty()
            }
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = &str> {
        let rules = self.manifest["spec"]["rules"].items().iter();
        rules.filter_map(|rule| rule["host"].as_str())
    }

    /// The Services that an Ingress leads to.
    pub(crate) fn backends(&self) -> impl Iterator<Item = &str> {
        let spec = &self.manifest["spec"];
        let paths = (spec["rules"].items().iter()).flat_map(|rule| rule["http"]["paths"].items());
        (paths.map(|path| &path["backend"]))
            .chain([&spec["defaultBackend"]])
            .filter(|backend| backend["service"]["port"]["name"] != ACTION_PORT)
            .filter_map(|backend| backend["service"]["name"].as_str())
    }

    /// What it lays open that `before` did not. `is_claimed` says that a Service is the controller's.
    pub(crate) fn exposures(&self, before: Option<&Self>, is_claimed: bool) -> Vec<Hazard> {
        let Some(after) = Opening::of(self, is_claimed) else {
            return Vec::new();
        };
        let before = before.and_then(|before| Opening::of(before, is_claimed));
        let name = match self.hosts().collect::<Vec<_>>().join(", ") {
            hosts if hosts.is_empty() => "it".to_owned(),
            hosts => hosts,
        };
        let from = after.sources_in_words();
        let reach = match before.as_ref().filter(|before| before.is_public) {
            _ if !after.is_public => None,
            None => Some(format!(
                "{name} is opened to the internet, and admits {from}"
            )),
            Some(before) => after.admits_more_than(before).then(|| {
                let earlier = before.sources_in_words();
                format!("{name} admits {from} from the internet, where it admitted {earlier}")
            }),
        };
        let is_weaker = before.is_some_and(|before| after.encryption < before.encryption);
        let encryption = is_weaker.then(|| match after.encryption {
            Encryption::None => format!("{name} loses HTTPS, and is served as plain HTTP"),
            _ => format!("{name} is served as plain HTTP too, with no redirect to HTTPS"),
        });
        (reach.into_iter().chain(encryption))
            .map(|message| Hazard::new(Risk::Exposure, message))
            .collect()
    }
}

/// Who can reach what is behind a load balancer, and how.
struct Opening {
    is_public: bool,
    /// `None` where security groups or prefix lists decide.
    sources: Option<Vec<IpNet>>,
    encryption: Encryption,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Encryption {
    None,
    Optional,
    Always,
}

impl Opening {
    /// `None` for what leads to no pod, such as an Ingress that only redirects.
    fn of(object: &Object, is_claimed: bool) -> Option<Self> {
        if object.is("service") && object.has_load_balancer() {
            Some(Self::of_service(object, is_claimed))
        } else {
            let leads_on = object.is("ingress") && object.backends().next().is_some();
            leads_on.then(|| Self::of_ingress(object))
        }
    }

    fn of_ingress(ingress: &Object) -> Self {
        let has = |name| (ingress.annotation(&format!("{ALB_ANNOTATION}{name}"))).is_some();
        let alb = ingress.alb();
        let [has_https, has_http] =
            [Protocol::Https, Protocol::Http].map(|one| alb.listens_for(one));
        let has_tls = !ingress.manifest["spec"]["tls"].items().is_empty();
        let given = ingress.alb_annotation("inbound-cidrs").split(',');
        Self {
            is_public: ingress.alb_annotation("scheme") == PUBLIC,
            sources: sources(
                given,
                has("security-groups"),
                has("security-group-prefix-lists"),
            ),
            encryption: match (has_https, has_http && !has("ssl-redirect")) {
                _ if has_tls && !ingress.is_on_alb() => Encryption::Always,
                (true, false) => Encryption::Always,
                (true, true) => Encryption::Optional,
                (false, _) => Encryption::None,
            },
        }
    }

    fn of_service(service: &Object, is_claimed: bool) -> Self {
        let spec = &service.manifest["spec"];
        let annotation = |name: &str| {
            (service.annotation(&format!("{SERVICE_ANNOTATION}{name}"))).unwrap_or_default()
        };
        let option = |name: &str| annotation(&format!("aws-load-balancer-{name}"));
        let is_claimed = is_claimed
            || !spec["loadBalancerClass"].is_null()
            || matches!(option("type"), "external" | "nlb-ip");
        let ranges = spec["loadBalancerSourceRanges"].items().iter();
        let given =
            (ranges.map(Json::text)).chain(annotation("load-balancer-source-ranges").split(','));
        Self {
            // The controller's load balancers are internal by default, and Kubernetes's own public.
            is_public: match (option("scheme"), option("internal")) {
                (scheme, _) if is_claimed && !scheme.is_empty() => scheme == PUBLIC,
                (_, "") => !is_claimed,
                (_, internal) => internal == "false",
            },
            sources: sources(
                given,
                !option("security-groups").is_empty(),
                !option("security-group-prefix-lists").is_empty(),
            ),
            encryption: match option("ssl-cert") {
                "" => Encryption::None,
                _ => Encryption::Always,
            },
        }
    }

    fn admits_more_than(&self, before: &Self) -> bool {
        let is_new = |range: &IpNet| match (&before.sources, range) {
            (_, IpNet::V4(v4)) if v4.network().is_private() && v4.broadcast().is_private() => false,
            (Some(earlier), _) => !earlier.iter().any(|old| old.contains(range)),
            (None, _) => range.prefix_len() == 0,
        };
        let was_open = before.sources.iter().flatten().any(is_everyone);
        !was_open && self.sources.iter().flatten().any(is_new)
    }

    fn sources_in_words(&self) -> String {
        match &self.sources {
            None => "what its security groups or prefix lists allow".to_owned(),
            Some(ranges) if ranges.iter().any(is_everyone) => "everyone (0.0.0.0/0)".to_owned(),
            Some(ranges) => {
                let ranges: Vec<_> = ranges.iter().map(IpNet::to_string).collect();
                ranges.join(", ")
            }
        }
    }
}

fn is_everyone(range: &IpNet) -> bool {
    matches!(range, IpNet::V4(v4) if v4.prefix_len() == 0)
}

fn sources<'a>(
    given: impl Iterator<Item = &'a str>,
    has_groups: bool,
    has_prefix_lists: bool,
) -> Option<Vec<IpNet>> {
    let ranges: Vec<_> = given.filter_map(|one| one.trim().parse().ok()).collect();
    match (ranges.is_empty(), has_prefix_lists) {
        _ if has_groups => None,
        (true, true) => None,
        (true, false) => Some(EVERYONE.iter().filter_map(|all| all.parse().ok()).collect()),
        (false, _) => Some(ranges),
    }
}
