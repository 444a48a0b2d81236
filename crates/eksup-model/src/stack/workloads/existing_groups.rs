//! On an existing cluster: which Ingress group each app joins, and by which class it is served.

use std::collections::BTreeSet;

use eksup_config::{Config, Scheme};
use eksup_engine::Inventory;

use super::ingress::default_group;
use super::ingress_groups::{self, whose};
use crate::facts::Facts;
use crate::facts::existing_cluster::{ExistingFacts, Installed};
use crate::kinds::kube::auto_mode::{self, class_of_group, group_of_class};
use crate::kinds::kube::{
    ALB_ANNOTATION, CONTROLLER, INGRESS_CLASS, INGRESS_CONTROLLER, Json, NAME_LABEL, Object, marks,
};
use crate::names;
use crate::stack::Blueprint;
use crate::target_cluster::ExistingCluster;

const GROUP_LIMIT: usize = 63;
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";

/// A class that the environment makes, because none of the cluster's gives a group its own load balancer.
pub(in crate::stack) struct OwnClass {
    pub group: String,
    pub scheme: Scheme,
    pub is_for_auto_mode: bool,
}

/// Writes the choices into `config`, and what the record needs of them into `out`.
pub(in crate::stack) fn settle_groups(
    config: &mut Config,
    (facts, cluster): (&Facts, &ExistingFacts),
    inventory: &Inventory,
    out: &mut Blueprint,
) -> Vec<OwnClass> {
    // The plan already says that it knows nothing of the cluster.
    let Some(installed) = &facts.workloads.installed else {
        return Vec::new();
    };
    let of_charts = facts.workloads.releases.values().flatten();
    let declared: Vec<_> = facts
        .workloads
        .manifests
        .iter()
        .chain(of_charts)
        .cloned()
        .collect();
    let own = inventory.all::<Object>().map(|live| live.spec);
    let ingresses = own.chain(facts.workloads.foreign_ingresses.iter().cloned());
    let scene = Scene {
        cluster,
        installed,
        inventory,
        owner: config.host.clone().unwrap_or_else(|| config.name.clone()),
        is_preview: config.is_preview(),
        ingresses: ingresses.filter(|one| one.is("ingress")).collect(),
        classes: [&declared[..], &installed.classes].concat(),
        declared,
    };
    scene.refuse_second_controller(out);
    for app in config.apps.values_mut().filter(|app| app.host.is_some()) {
        (app.group).get_or_insert_with(|| scene.default_group(app.scheme));
    }

    let used = ingress_groups::of(config);
    let mut groups = used.clone();
    // Auto Mode takes a group only from a class, which a preview cannot make.
    if cluster.found.has_auto_mode && installed.controller.is_none() && !scene.is_preview {
        for scheme in [Scheme::InternetFacing, Scheme::Internal] {
            groups.entry(scene.default_group(scheme)).or_insert(scheme);
        }
    }
    let (mut own_classes, mut alone) = (Vec::new(), BTreeSet::new());
    for (group, scheme) in groups {
        let Some((class, is_for_auto_mode)) = scene.class_for(config, &group, scheme, out) else {
            continue;
        };
        let is_anothers = scene
            .class(&class)
            .is_some_and(|found| !scene.is_ours(found));
        if group_of_class(&class).is_some() && !is_anothers {
            let group = group.clone();
            own_classes.push(OwnClass {
                group,
                scheme,
                is_for_auto_mode,
            });
        }
        if is_for_auto_mode {
            config.host_auto_mode_groups.insert(group.clone());
        }
        config.ingress_classes.insert(group.clone(), class);
        match scene.members(&group).find(|one| scene.is_strangers(one)) {
            _ if scene.is_preview || !used.contains_key(&group) => {}
            Some(other) => out.note(format!(
                "the group {group} shares its load balancer with {}",
                whose(other)
            )),
            None => drop(alone.insert(group.clone())),
        }
    }
    scene.refuse_unwatched(config, out);
    add_tags(config, installed, &alone, out);
    let tagged_as = installed.controller_flag("cluster-name");
    out.existing_cluster = Some(ExistingCluster {
        name: cluster.name.clone(),
        created_at: cluster.found.created_at,
        tagged_as: tagged_as
            .filter(|name| *name != cluster.name)
            .map(str::to_owned),
        groups: alone,
    });
    own_classes
}

/// Puts the file's `tags` on the load balancers of `groups`.
fn add_tags(
    config: &mut Config,
    installed: &Installed,
    groups: &BTreeSet<String>,
    out: &mut Blueprint,
) {
    // The controller refuses these keys, and a group whose members disagree on one.
    let reserved = installed
        .controller_flag("external-managed-tags")
        .unwrap_or_default();
    let mut tags = config.tags.clone();
    tags.retain(|key, value| {
        !(reserved.split(',').any(|one| one == key)
            || key.contains([',', '='])
            || value.contains(',')
            || config
                .apps
                .values()
                .any(|app| app.alb().pairs("tags").contains_key(key)))
    });
    for group in groups.iter().filter(|_| !tags.is_empty()) {
        if config.auto_mode_serves(group) {
            out.note(format!(
                "the load balancer of {group} does not get `tags`, because by default the role of an Auto Mode cluster may set none"
            ));
            continue;
        }
        let members = config.apps.values_mut();
        for app in members.filter(|app| app.host.is_some() && app.group.as_ref() == Some(group)) {
            let own = app
                .annotations
                .entry(format!("{ALB_ANNOTATION}tags"))
                .or_default();
            let pairs = tags.iter().map(|(key, value)| format!("{key}={value}"));
            *own = Vec::from_iter(pairs.chain((!own.is_empty()).then(|| own.clone()))).join(",");
        }
    }
}

struct Scene<'a> {
    cluster: &'a ExistingFacts,
    installed: &'a Installed,
    inventory: &'a Inventory,
    /// The environment that the default groups are named after.
    owner: String,
    is_preview: bool,
    ingresses: Vec<Object>,
    /// The objects of the file's manifests and charts.
    declared: Vec<Object>,
    /// Those, and then the cluster's classes and their parameters.
    classes: Vec<Object>,
}

impl Scene<'_> {
    fn class(&self, name: &str) -> Option<&Object> {
        (self.classes.iter()).find(|one| one.is("ingressclass") && one.name() == name)
    }

    fn is_ours(&self, object: &Object) -> bool {
        self.inventory.get::<Object>(&object.key()).is_some()
            || (!self.is_preview
                && object.annotation(marks::RELEASED_ANNOTATION) == Some(&self.owner))
    }

    /// A class's group overrides an annotation.
    fn members<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Object> {
        self.ingresses.iter().filter(move |one| {
            let class = self.class(one.ingress_class());
            let forced = class.and_then(|class| self.forced_group(class));
            forced.unwrap_or(one.alb_annotation("group.name")) == group
        })
    }

    fn forced_group(&self, class: &Object) -> Option<&str> {
        class.parameters_among(&self.classes)?.manifest["spec"]["group"]["name"].as_str()
    }

    /// Whether it is neither the owner's nor a preview's, whose namespace bears its name.
    fn is_strangers(&self, object: &Object) -> bool {
        match object.label(marks::ENVIRONMENT_LABEL) {
            Some(label) => [&self.owner, object.namespace()]
                .iter()
                .all(|name| marks::environment_label(name) != label),
            None => {
                !self.is_ours(object) && self.declared.iter().all(|one| one.key() != object.key())
            }
        }
    }

    /// The usual one, unless that would put the apps on a stranger's load balancer. They never move
    /// because a stranger comes or goes, since their DNS name would change.
    fn default_group(&self, scheme: Scheme) -> String {
        let usual = default_group(&self.owner, scheme);
        let spare = names::fit(&format!("{usual}-eksup"), GROUP_LIMIT);
        let is_joined = |group| self.members(group).any(|one| !self.is_strangers(one));
        let is_taken = self.members(&usual).next().is_some()
            || (self.classes.iter())
                .any(|class| self.forced_group(class) == Some(&usual) && self.is_strangers(class));
        if is_joined(&spare) || (is_taken && !is_joined(&usual)) {
            spare
        } else {
            usual
        }
    }

    /// Whether a class of the controller's leaves the group's Ingresses as they are meant.
    fn fits(&self, class: &Object, group: &str, scheme: Scheme, has_certificate: bool) -> bool {
        let spec = &class.manifest["spec"];
        let takes_groups = (self
            .installed
            .controller_flag("disable-ingress-group-name-annotation"))
        .is_none_or(|value| value == "false");
        let agrees = |parameters: &Object| {
            let spec = &parameters.manifest["spec"];
            let allows = |value: &serde_json::Value, own: &str| value.is_null() || value == own;
            allows(&spec["group"]["name"], group)
                && allows(&spec["scheme"], scheme.api())
                && allows(&spec["targetType"], "ip")
                && spec["namespaceSelector"].entries().next().is_none()
                && (spec["loadBalancerName"].is_null() || !spec["group"].is_null())
                && (spec["certificateArn"].is_null() || !has_certificate)
        };
        spec["controller"] == INGRESS_CONTROLLER
            && takes_groups
            && group_of_class(class.name()).is_none()
            && (spec["parameters"].is_null()
                || class.parameters_among(&self.classes).is_some_and(agrees))
    }

    /// The class's name, and whether it is Auto Mode's. `None` comes with a blocker.
    fn class_for(
        &self,
        config: &Config,
        group: &str,
        scheme: Scheme,
        out: &mut Blueprint,
    ) -> Option<(String, bool)> {
        let mut apps = (config.apps.values()).filter(|app| app.group.as_deref() == Some(group));
        let has_certificate = apps.any(|app| app.certificate_arn().is_some());
        let of_controller = || {
            (self.classes.iter()).filter(|one| {
                one.is("ingressclass") && one.manifest["spec"]["controller"] == INGRESS_CONTROLLER
            })
        };
        let is_in_use = |class: &Object| {
            self.members(group)
                .any(|one| one.ingress_class() == class.name())
        };
        let fitting =
            of_controller().filter(|class| self.fits(class, group, scheme, has_certificate));
        let best = fitting.min_by_key(|class| {
            let is_default = class.annotation(DEFAULT_CLASS) == Some("true");
            (
                !is_in_use(class),
                class.name() != INGRESS_CLASS,
                !is_default,
                class.name(),
            )
        });
        let (name, own) = (&self.cluster.name, class_of_group(group));
        if let Some(found) = self.class(&own).filter(|_| !best.is_some_and(is_in_use)) {
            return Some((
                own,
                found.manifest["spec"]["controller"] == auto_mode::INGRESS_CONTROLLER,
            ));
        }

        let runs_controller =
            self.installed.controller.is_some() || self.declared_controller().is_some();
        let uses_auto_mode =
            self.cluster.found.has_auto_mode && !runs_controller && !best.is_some_and(is_in_use);
        if !uses_auto_mode && !runs_controller {
            let Some(class) = of_controller().next() else {
                out.refuse(
                    format!("the cluster {name} has neither the AWS Load Balancer Controller nor Auto Mode, so nothing would serve the apps of the group {group}, which have a `host`"),
                    "have the cluster's owner install that controller or turn Auto Mode on, or remove `host`",
                );
                return None;
            };
            out.warn(
                format!("the cluster {name} has the IngressClass {}, but no Deployment with the label {NAME_LABEL}={CONTROLLER}", class.name()),
                "check that its load balancer controller runs, or `up` will wait for it in vain",
            );
        }
        if let Some(class) = best.filter(|_| !uses_auto_mode) {
            return Some((class.name().to_owned(), false));
        }
        if self.is_preview {
            let host = &self.owner;
            out.refuse(
                format!("the cluster {name} has no IngressClass that serves the group {group}"),
                format!("give {host} an app in that group, and run `eksup up` on it"),
            );
            return None;
        }
        if let Some(class) = of_controller().next().filter(|_| !uses_auto_mode) {
            out.warn(
                format!("the IngressClass {} would override or refuse what the apps of {group} ask for, so they get the class {own}, without its settings", class.name()),
                "to use it instead, give the apps the `group` and the `scheme` that its IngressClassParams name",
            );
        }
        Some((own, uses_auto_mode))
    }

    fn declared_controller(&self) -> Option<&Object> {
        (self.declared.iter())
            .find(|one| one.is("deployment") && one.label(NAME_LABEL) == Some(CONTROLLER))
    }

    /// Two would share their CRDs and their tags, and undo each other's work.
    fn refuse_second_controller(&self, out: &mut Blueprint) {
        if let (Some(new), Some(found)) = (self.declared_controller(), &self.installed.controller)
            && new.key() != found.key()
        {
            out.refuse(
                format!(
                    "k8s/{} would be a second load balancer controller, beside {}",
                    new.key(),
                    found.key()
                ),
                "remove it from `charts` or `manifests`; the apps use the one that is there",
            );
        }
    }

    fn refuse_unwatched(&self, config: &Config, out: &mut Blueprint) {
        let watched = self.installed.controller_flag("watch-namespace");
        let Some(watched) = watched.filter(|name| !name.is_empty()) else {
            return;
        };
        for (name, app) in &config.apps {
            let group = app.group.as_ref().filter(|_| app.host.is_some());
            if group.is_some_and(|group| !config.auto_mode_serves(group))
                && app.namespace != watched
            {
                out.refuse(
                    format!("apps.{name}: the cluster's load balancer controller watches only the namespace {watched}"),
                    format!("set `namespace: {watched}`, or have its --watch-namespace removed"),
                );
            }
        }
    }
}
