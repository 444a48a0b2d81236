//! What a release changes. All of it is read from the cluster, so no other edit of the file gets in.

use eksup_config::{Config, Job, Map};
use eksup_engine::{Graph, Inventory, Live, Memory, Plan};

use super::{Images, Rollout};
use crate::kinds::kube::{
    CONTROLLER, JobRun, NAME_LABEL, Object, Successor, managed_fields, marks,
};
use crate::stack::Finding;

/// The Deployments of an environment's apps, and the CronJobs of its jobs.
pub struct Workloads {
    all: Vec<Live<Rollout>>,
    runs: Vec<Live<JobRun>>,
}

/// A graph, and the plan that brings it about.
pub struct Steps {
    pub graph: Graph,
    pub plan: Plan,
}

impl Steps {
    fn of(graph: Graph, inventory: &Inventory) -> Self {
        let plan = Plan::converge(&graph, inventory, &Memory::default());
        Self { graph, plan }
    }
}

impl Workloads {
    /// `owned` may also hold the objects of `manifests`.
    pub fn new(mut owned: Vec<Live<Rollout>>, runs: Vec<Live<JobRun>>) -> Self {
        owned.retain(|live| {
            let (object, name) = (&live.spec.object, live.spec.object.name());
            let label = if object.is("cronjob") {
                marks::JOB_LABEL
            } else {
                NAME_LABEL
            };
            object.label(label) == Some(name) && name != CONTROLLER && !live.spec.image.is_empty()
        });
        Self { all: owned, runs }
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.all.iter().map(|live| &live.spec.object)
    }

    /// The app or job of this name, if it has an image of its own.
    pub fn owner(&self, name: &str, file: Option<&Config>) -> Result<&Object, Finding> {
        let is_in_file = |object: &&Object| {
            file.is_none_or(|file| {
                file.apps.contains_key(object.name()) || file.jobs.contains_key(object.name())
            })
        };
        let known = || self.objects().filter(is_in_file);
        let found: Vec<_> = known().filter(|one| one.name() == name).collect();
        match found[..] {
            [only] => match only.annotation(marks::IMAGE_FROM_ANNOTATION) {
                None => Ok(only),
                Some(app) => Err(Finding::new(
                    format!("{name} runs the image of {app}"),
                    format!(
                        "name {app} instead, or give {name} an `image` of its own and run `eksup up`"
                    ),
                )),
            },
            [] => {
                let names = Vec::from_iter(known().map(Object::name)).join(", ");
                let names = if names.is_empty() { "none" } else { &names };
                Err(Finding::new(
                    format!("the environment has no app {name}; it has {names}"),
                    "check the name; a new app needs `eksup up` first",
                ))
            }
            _ => Err(Finding::new(
                format!(
                    "{name} is in several namespaces: {}",
                    Vec::from_iter(found.iter().map(|one| one.namespace())).join(", ")
                ),
                "finish its move with `eksup up`, or rename the one in `manifests`",
            )),
        }
    }

    /// The image that `up` gave it, unless a release or a person has set another since.
    pub fn applied_image(owner: &Object) -> Option<&str> {
        let spec = &managed_fields::own_entry(&owner.manifest)?["fieldsV1"]["f:spec"];
        let spec = if owner.is("cronjob") {
            &spec["f:jobTemplate"]["f:spec"]
        } else {
            spec
        };
        let container = format!(r#"k:{{"name":"{}"}}"#, owner.name());
        let field = &spec["f:template"]["f:spec"]["f:containers"][container]["f:image"];
        field.is_object().then(|| owner.image())
    }

    /// The jobs that must succeed first.
    pub fn jobs(&self, images: &Images, environment: &str) -> Steps {
        let (mut graph, mut inventory) = (Graph::default(), Inventory::default());
        for applied in self.objects().filter(|one| one.is("cronjob")) {
            let mut template = applied.clone();
            template.set_image(image_after(applied, images));
            let apps = (self.objects())
                .filter(|app| precedes(applied, app))
                .filter(|app| is_released(app, images) || is_released(applied, images));
            let apps = apps.map(|app| Successor {
                name: app.name(),
                image: image_after(app, images),
                live: Some(app),
            });
            let key = format!("{}/{}", applied.namespace(), applied.name());
            let last = self.runs.iter().find(|live| live.key == key);
            let run = JobRun::of(&template, environment, apps, last.map(|live| &live.spec));
            if !run.precedes.is_empty() {
                last.into_iter()
                    .for_each(|live| inventory.insert(live.clone()));
                graph.add(&key, move |_| run.clone());
            }
        }
        Steps::of(graph, &inventory)
    }

    /// The change of each image. A schedule gets it last, once the apps have shown that it works.
    pub fn rollouts(&self, images: &Images) -> Steps {
        let (mut graph, mut inventory) = (Graph::default(), Inventory::default());
        let (jobs, apps): (Vec<_>, Vec<_>) = self
            .all
            .iter()
            .partition(|one| one.spec.object.is("cronjob"));
        let mut rolled = Vec::new();
        for live in apps.into_iter().chain(jobs) {
            let object = &live.spec.object;
            let image = image_after(object, images);
            let mut jobs: Vec<_> = self.objects().filter(|job| precedes(job, object)).collect();
            if !is_released(object, images) && !jobs.iter().any(|job| is_released(job, images)) {
                continue;
            }
            jobs.sort_by_key(|job| job.name());
            let marks = (jobs.iter())
                .map(|job| Successor::mark(job.name(), image_after(job, images), image));
            let wanted = Rollout {
                object: object.clone(),
                image: image.to_owned(),
                after_jobs: (!jobs.is_empty()).then(|| Vec::from_iter(marks).join(" ")),
            };
            let after = if object.is("cronjob") {
                rolled.clone()
            } else {
                Vec::new()
            };
            let added = graph.add(&live.key, move |r| {
                r.after(&after);
                wanted.clone()
            });
            rolled.push(added.ready());
            inventory.insert(live.clone());
        }
        Steps::of(graph, &inventory)
    }

    /// A job that only the file has cannot be run, and an app must not get its image without it.
    pub fn missing_jobs(&self, images: &Images, jobs: &Map<Job>) -> Vec<Finding> {
        let missing = jobs.iter().filter_map(|(name, job)| {
            let app = self.objects().find(|app| {
                app.is("deployment")
                    && image_after(app, images) != app.image()
                    && job.before.iter().any(|one| one == app.name())
                    && !(self.objects()).any(|one| one.name() == name && precedes(one, app))
            })?;
            Some(Finding::new(
                format!(
                    "the file has the job {name} before {}, but no `eksup up` has applied that, so it would not run",
                    app.name()
                ),
                "run `eksup up` first, with the new image in the file if the job needs it",
            ))
        });
        missing.collect()
    }

    /// A paused Deployment would take an image, and roll nothing out.
    pub fn blockers(&self, images: &Images) -> Vec<Finding> {
        let paused = (self.objects())
            .filter(|one| is_released(one, images) && one.manifest["spec"]["paused"] == true);
        let finding = |one: &Object| {
            Finding::new(
                format!("k8s/{} is paused", one.key()),
                "if it waits for a job, run `eksup up` once the cluster has nodes; or else use `kubectl rollout resume`",
            )
        };
        paused.map(finding).collect()
    }
}

fn image_owner(object: &Object) -> &str {
    (object.annotation(marks::IMAGE_FROM_ANNOTATION)).unwrap_or(object.name())
}

fn is_released(object: &Object, images: &Images) -> bool {
    images.contains_key(image_owner(object))
}

fn image_after<'a>(object: &'a Object, images: &'a Images) -> &'a str {
    images
        .get(image_owner(object))
        .map_or(object.image(), String::as_str)
}

fn precedes(job: &Object, app: &Object) -> bool {
    let apps = job.annotation(marks::BEFORE_ANNOTATION).unwrap_or_default();
    app.is("deployment") && apps.split(' ').any(|name| name == app.name())
}
