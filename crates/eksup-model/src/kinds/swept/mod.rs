//! What a cluster makes by itself, which only a teardown looks for.

pub mod occupants;
mod permissions;

use std::fmt::Debug;
use std::marker::PhantomData;

use eksup_engine::{FieldChange, Fields, Hazard, Kind, Risk, Stage, Usual};

use crate::kinds::{Policy, Registered, Registration, Section};
use crate::{Environment, stages};

/// One sort of thing that a cluster makes.
pub trait Product: Clone + Debug + Send + Sync + 'static {
    const NAME: &'static str;
    const STAGE: &'static Stage;
    /// How long a delete usually takes.
    const SECONDS: u64;

    fn stage() -> &'static Stage {
        Self::STAGE
    }
}

/// A product as it was found. It is never wanted, so it has no fields to compare.
#[derive(Clone, Debug)]
pub struct Swept<P> {
    summary: String,
    kept: Option<String>,
    /// Only a volume has one.
    fate: Option<Fate>,
    product: PhantomData<P>,
}

impl<P> Swept<P> {
    pub fn new(summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            kept: None,
            fate: None,
            product: PhantomData,
        }
    }

    #[must_use]
    pub fn kept_because(self, why: String) -> Self {
        Self {
            kept: Some(why),
            ..self
        }
    }
}

/// What a teardown does with a volume that bears the cluster's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Deleted,
    /// The cluster was asked, and no claim says to delete it.
    Retained,
    /// The cluster made it, and could not be asked.
    Unjudged,
    /// An earlier environment of this name left it unjudged.
    Earlier,
    /// It was left unjudged, and an instance now uses it.
    Attached,
    /// Neither a cluster nor a record says when the environment began.
    Unproven,
}

impl Swept<Volume> {
    pub fn volume(summary: String, fate: Fate, id: &str, env: &Environment) -> Self {
        let Environment { name, region, .. } = env;
        let by_hand = format!("`aws ec2 delete-volume --volume-id {id} --region {region}`");
        let by_eksup = format!("`eksup down --name {name} --region {region} --delete-volumes`");
        let kept = match fate {
            Fate::Deleted => None,
            Fate::Retained => Some(format!(
                "no claim says to delete it, so without --delete-volumes it stays, and is billed \
                 until you run {by_hand}"
            )),
            Fate::Unjudged => Some(format!(
                "its claim could not be read, so it stays, and is billed until you run {by_eksup}"
            )),
            Fate::Earlier => Some(format!(
                "an earlier {name} left it; once this one is gone, {by_eksup} deletes it"
            )),
            Fate::Attached => Some("an instance uses it, so it stays".to_owned()),
            Fate::Unproven => Some(format!(
                "nothing shows that this environment's cluster made it, so it stays, and is billed \
                 until you run {by_hand}"
            )),
        };
        Self {
            kept,
            fate: Some(fate),
            ..Self::new(summary)
        }
    }

    /// Whether nobody has decided about it yet, so that it must stay findable.
    pub fn awaits_decision(&self) -> bool {
        matches!(self.fate, Some(Fate::Unjudged | Fate::Earlier))
    }
}

impl<P: Product> Kind for Swept<P> {
    const NAME: &'static str = P::NAME;
    const STAGE: &'static Stage = P::STAGE;
    type Output = ();

    fn fields(&self, _fields: &mut Fields) {}

    fn summary(&self) -> String {
        self.summary.clone()
    }

    fn predict(&self) {}

    fn usual(&self) -> Usual {
        Usual::seconds(0, 0, P::SECONDS)
    }

    fn hazards(&self, _after: Option<&Self>, _: &[FieldChange]) -> Vec<Hazard> {
        let lost = |_| Hazard::new(Risk::DataLoss, "its data is lost");
        self.fate.iter().map(lost).collect()
    }

    fn kept(&self) -> Option<String> {
        (self.kept.as_ref()).map(|why| format!("{}: {why}", self.summary))
    }
}

macro_rules! products {
    ($($product:ident: $name:literal, $section:ident, $stage:ident, $seconds:literal,
        $permissions:ident;)*) => {
        pub(super) const PRODUCTS: &[Registration] = &[$(Registration::of::<Swept<$product>>()),*];

        $(#[derive(Clone, Debug)]
        pub struct $product;

        impl Product for $product {
            const NAME: &'static str = $name;
            const STAGE: &'static Stage = &stages::$stage;
            const SECONDS: u64 = $seconds;
        }

        impl Registered for Swept<$product> {
            const SECTION: Section = Section::$section;

            fn permissions(policy: &mut Policy<'_>) {
                permissions::$permissions(policy);
            }
        })*
    };
}

products! {
    Instance: "swept-instance", Compute, INSTANCES, 90, instance;
    LaunchTemplate: "swept-launch-template", Compute, COMPUTE_INPUTS, 0, launch_template;
    InstanceProfile: "swept-instance-profile", Identity, COMPUTE_INPUTS, 0, instance_profile;
    LoadBalancer: "swept-load-balancer", Network, LOAD_BALANCERS, 15, load_balancer;
    TargetGroup: "swept-target-group", Network, TARGET_GROUPS, 0, target_group;
    ClassicLoadBalancer: "swept-classic-load-balancer", Network, CLUSTER_PRODUCTS, 0, load_balancer;
    GuardDutyEndpoint: "swept-vpc-endpoint", Network, CLUSTER_PRODUCTS, 120, guardduty_endpoint;
    AutoModeInstance: "swept-auto-mode-instance", Compute, CLUSTER_PRODUCTS, 90, instance;
    AutoModeTemplate: "swept-auto-mode-launch-template", Compute, CLUSTER_PRODUCTS, 0, auto_mode;
    AutoModeProfile: "swept-auto-mode-instance-profile", Identity, CLUSTER_PROFILES, 0, auto_mode;
    Volume: "swept-volume", Workloads, VOLUMES, 0, volume;
    Interface: "swept-network-interface", Network, INTERFACES, 0, interface;
    Group: "swept-security-group", Network, SECURITY_GROUPS, 0, security_group;
}
