//! What to look for in CloudTrail, for each field that has drifted.

use std::collections::BTreeMap;

use eksup_engine::{Address, Change, FieldChange, Inventory, Kind, Plan};
use serde_json::Value;

use super::calls::{self, Row};
use super::event::Event;
use crate::audit::Alert;
use crate::kinds::compute::{
    AutoScalingGroup, EventRule, FargateProfile, LaunchTemplate, NodeGroup, PlacementGroup, Queue,
    Schedule,
};
use crate::kinds::dns::DnsRecord;
use crate::kinds::eks::{AccessEntry, Addon, AutoMode, Cluster, IdentityProvider, Key, LogGroup};
use crate::kinds::iam::{InstanceProfile, OidcProvider, Role, User};
use crate::kinds::kube::{LoadBalancer, Object, marks};
use crate::kinds::network::Route;
use crate::{Environment, Partition};

/// Any one of several lists, each of which must be found whole.
type Alternatives = Vec<Vec<String>>;

/// Asks for the latest of some calls that was about one resource, and one field of it.
#[derive(Clone, Debug)]
pub struct Question {
    /// Where CloudTrail keeps the calls.
    pub region: String,
    pub(super) service: &'static str,
    pub(super) calls: Vec<&'static str>,
    pub(super) names: Alternatives,
    pub(super) words: Alternatives,
    /// The id of what is gone is known only from the reply to the call that made it.
    pub(super) lost_id: Option<LostId>,
}

#[derive(Clone, Debug)]
pub(super) struct LostId {
    pub prefix: &'static str,
    /// The values of our tags, which that call held.
    pub marks: Vec<String>,
}

impl Question {
    /// `events` are the newest first.
    pub(super) fn latest<'a>(&self, events: &'a [Event]) -> Option<&'a Event> {
        let mut calls = events.iter().filter(|event| {
            !event.has_failed
                && event.service == self.service
                && self.calls.contains(&event.operation.as_str())
        });
        let mut names = self.names.clone();
        let mut made = None;
        if let Some(LostId { prefix, marks }) = &self.lost_id {
            made = calls.clone().find(|event| event.holds_all(marks));
            let returned = made.iter().flat_map(|event| &event.returned);
            let ids = returned.filter(|one| one.starts_with(prefix));
            names.extend(ids.map(|id| vec![id.clone()]));
        }
        calls.find(|event| {
            made.is_some_and(|made| std::ptr::eq(made, *event))
                || (names.iter().any(|names| event.names_all(names))
                    && (self.words.is_empty() || self.words.iter().any(|one| event.holds_all(one))))
        })
    }
}

/// Knows what AWS's calls name each of an environment's resources by.
pub struct Asker<'a> {
    env: &'a Environment,
    inventory: &'a Inventory,
    names: BTreeMap<Address, Vec<String>>,
}

impl<'a> Asker<'a> {
    pub fn new(env: &'a Environment, inventory: &'a Inventory, plan: &Plan) -> Self {
        let mut asker = Self {
            env,
            inventory,
            names: BTreeMap::new(),
        };
        let cluster = env.cluster_name();
        asker.learn(plan, |_: &Cluster| list(&[cluster]));
        asker.learn(plan, |_: &AutoMode| list(&[cluster]));
        asker.learn(plan, |_: &IdentityProvider| list(&[cluster]));
        asker.learn(plan, |one: &Addon| list(&[cluster, &one.name]));
        asker.learn(plan, |one: &AccessEntry| list(&[cluster, &one.principal]));
        asker.learn(plan, |one: &NodeGroup| list(&[cluster, &one.name]));
        asker.learn(plan, |one: &FargateProfile| list(&[cluster, &one.name]));
        asker.learn(plan, |one: &Role| list(&[&one.name.name]));
        asker.learn(plan, |one: &User| list(&[&one.name.name]));
        asker.learn(plan, |one: &InstanceProfile| list(&[&one.name.name]));
        asker.learn(plan, |one: &OidcProvider| list(&[last_part(&one.issuer)]));
        asker.learn(plan, |one: &LogGroup| list(&[&one.name]));
        asker.learn(plan, |one: &LaunchTemplate| list(&[&one.name]));
        asker.learn(plan, |one: &PlacementGroup| list(&[&one.name]));
        asker.learn(plan, |one: &AutoScalingGroup| list(&[&one.name]));
        asker.learn(plan, |one: &Schedule| list(&[&one.auto_scaling_group]));
        asker.learn(plan, |_: &Queue| vec![Queue::name(env)]);
        asker.learn(plan, |one: &EventRule| list(&[&one.name]));
        asker.learn(plan, |one: &LoadBalancer| list(&[&one.name]));
        asker.learn(plan, |one: &DnsRecord| list(&[&one.zone, &one.host]));
        asker.learn(plan, |one: &Route| {
            list(&[&one.route_table_id, one.family.anywhere()])
        });
        asker
    }

    fn learn<K: Kind>(&mut self, plan: &Plan, names: impl Fn(&K) -> Vec<String>) {
        for planned in plan.wanted::<K>() {
            let spec = (planned.live.as_ref()).map_or(planned.wanted, |live| &live.spec);
            self.names.insert(planned.address.clone(), names(spec));
        }
    }

    pub fn is_of_aws(address: &Address) -> bool {
        calls::is_of_aws(address.kind())
    }

    /// Who deleted it?
    pub fn about_loss(&self, change: &Change) -> Option<Question> {
        let row = calls::of_existence(change.address.kind())?;
        let lost_id = (!row.words.is_empty()).then(|| LostId {
            prefix: row.words,
            marks: list(&[&self.env.name, change.address.as_str()]),
        });
        let names = self.names_of(change);
        (lost_id.is_some() || !names.is_empty()).then(|| Question {
            lost_id,
            ..self.question(row, names, Vec::new())
        })
    }

    /// Who set this field? `None` if no call can, so that it follows from something else.
    pub fn about_field(&self, change: &Change, field: &FieldChange) -> Option<Question> {
        let kind = change.address.kind();
        let row = calls::of_field(kind, field)?;
        let mut names = self.names_of(change);
        match (kind, row.field) {
            // The ARNs of all that is in a cluster hold its name too.
            (Cluster::NAME, "tags") => names = vec![list(&["cluster", self.env.cluster_name()])],
            (Cluster::NAME, "primarySecurityGroupTags") => names = vec![self.primary_group()?],
            (NodeGroup::NAME, NodeGroup::SCALING_GROUP_TAGS) => {
                let group = self.inventory.get::<NodeGroup>(change.address.key())?;
                names = vec![vec![group.output.auto_scaling_group]];
            }
            // These calls name the alias, or the association, in place of the resource.
            (Key::NAME, "aliases") => names = vec![Vec::new()],
            (_, "routeTableId") => {
                let table = field.before.as_str().unwrap_or_default();
                names = vec![list(&[table])];
            }
            _ => {}
        }
        Some(self.question(row, names, words(row, field)))
    }

    /// Who deleted or edited the load balancer of an Ingress, if that is what this field says?
    pub fn about_load_balancer(&self, ingress: &Object, field: &FieldChange) -> Option<Question> {
        let calls = match field.key_in("metadata.annotations")? {
            marks::LOST_ANNOTATION => "DeleteLoadBalancer",
            marks::REPAIR_ANNOTATION => "DeleteRule DeleteListener ModifyRule ModifyListener",
            _ => return None,
        };
        let host = ingress.output().load_balancer;
        // Its DNS name is its name and a number.
        let (name, _) = host.split('.').next()?.rsplit_once('-')?;
        let names = vec![list(&[name.trim_start_matches("internal-")])];
        let row = calls::of_existence(LoadBalancer::NAME)?;
        Some(self.question(Row { calls, ..row }, names, Vec::new()))
    }

    pub fn about_alert(&self, alert: &Alert) -> Option<Question> {
        let key = alert.address.key();
        let (kind, calls, names, words) = match alert.address.kind() {
            AccessEntry::NAME => {
                let principal = last_part(key).replace(':', ",");
                let calls = "AssociateAccessPolicy CreateAccessEntry UpdateAccessEntry";
                let names = list(&[self.env.cluster_name(), &principal]);
                (AccessEntry::NAME, calls, names, Vec::new())
            }
            Key::NAME => {
                let calls = "DisableKey ScheduleKeyDeletion";
                (Key::NAME, calls, list(&[key]), Vec::new())
            }
            _ => {
                // Such as `tcp/22/0.0.0.0/0` or `all/sg-1`.
                let (protocol, rest) = key.split_once('/')?;
                let has_ports = ["tcp", "udp"].contains(&protocol);
                let (ports, peer) = rest
                    .split_once('/')
                    .filter(|_| has_ports)
                    .unwrap_or(("", rest));
                let calls = "AuthorizeSecurityGroupIngress ModifySecurityGroupRules";
                let words = rule_words(&format!("{protocol} {ports} from {peer}"));
                ("security-group", calls, self.primary_group()?, words)
            }
        };
        let row = calls::of_existence(kind)?;
        Some(self.question(Row { calls, ..row }, vec![names], words))
    }

    fn primary_group(&self) -> Option<Vec<String>> {
        let cluster = self.inventory.get::<Cluster>(Cluster::KEY)?;
        Some(vec![cluster.output.primary_group])
    }

    fn names_of(&self, change: &Change) -> Alternatives {
        let (address, id) = (&change.address, change.id.as_deref());
        let mut known = self.names.get(address).cloned();
        if let (Schedule::NAME, Some(names)) = (address.kind(), &mut known) {
            names.push(format!("{}{}", Schedule::PREFIX, last_part(address.key())));
        }
        // A name that is unique only in its cluster does not identify a resource alone.
        let id = id.filter(|id| known.is_none() || id.starts_with("arn:") || id.starts_with("lt-"));
        let id = id.map(|id| list(&[if known.is_some() { id } else { last_part(id) }]));
        known.into_iter().chain(id).collect()
    }

    fn question(&self, row: Row, names: Alternatives, words: Alternatives) -> Question {
        let region = match (row.service, self.env.partition()) {
            ("iam" | "route53", Partition::Aws) => "us-east-1",
            ("iam" | "route53", Partition::GovCloud) => "us-gov-west-1",
            ("iam", Partition::China) => "cn-north-1",
            ("route53", Partition::China) => "cn-northwest-1",
            _ => &self.env.region,
        };
        Question {
            region: region.to_owned(),
            service: row.service,
            calls: row.calls.split(' ').collect(),
            names,
            words,
            lost_id: None,
        }
    }
}

fn list(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| (*text).to_owned()).collect()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn words(row: Row, field: &FieldChange) -> Alternatives {
    let key = field.key_in(row.field);
    let each = row.words.split_whitespace().flat_map(|word| match word {
        "KEY" => Vec::from_iter(key.map(|key| list(&[key]))),
        "RULE" => rule_words(key.unwrap_or_default()),
        "FIELD" => vec![list(&[field.path.split('.').next().unwrap_or_default()])],
        "ITEM" => {
            let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
            let (before, after) = (items(&field.before), items(&field.after));
            let all = before.iter().chain(&after);
            let differing = all.filter(|one| before.contains(one) != after.contains(one));
            (differing.filter_map(Value::as_str).map(|one| list(&[one]))).collect()
        }
        _ => vec![list(&[word])],
    });
    each.collect()
}

/// The ports and the range of a rule such as `tcp 80-90 from 10.0.0.0/8`. A plan names our own
/// groups by their keys, which no call holds.
fn rule_words(rule: &str) -> Alternatives {
    let parts: Vec<_> = rule.split_whitespace().collect();
    let ports = (parts.get(1).into_iter()).flat_map(|ports| ports.split('-'));
    let ports = ports.filter(|port| port.parse::<u16>().is_ok());
    let is_id =
        |peer: &&str| peer.contains('/') || peer.starts_with("sg-") || peer.starts_with("pl-");
    let peer = parts.last().copied().filter(is_id);
    vec![ports.chain(peer).map(str::to_owned).collect()]
}
