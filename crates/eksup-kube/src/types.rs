//! The resource types that are known without asking the server.

use eksup_model::kinds::kube::{PARAMETERS_VERSION, ResourceType, auto_mode};
use k8s_openapi::Resource;
use k8s_openapi::api::{
    admissionregistration, apps, autoscaling, batch, core, discovery, networking, policy, rbac,
    storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions;

pub(crate) fn of<K: Resource>() -> ResourceType {
    ResourceType::new(K::API_VERSION, K::KIND)
}

/// Looked for in an environment that has no record.
pub(crate) fn common() -> impl Iterator<Item = ResourceType> {
    [
        of::<core::v1::ConfigMap>(),
        of::<core::v1::Namespace>(),
        of::<core::v1::PersistentVolume>(),
        of::<core::v1::PersistentVolumeClaim>(),
        of::<core::v1::Secret>(),
        of::<core::v1::Service>(),
        of::<core::v1::ServiceAccount>(),
        of::<apps::v1::DaemonSet>(),
        of::<apps::v1::Deployment>(),
        of::<apps::v1::StatefulSet>(),
        of::<batch::v1::CronJob>(),
        of::<batch::v1::Job>(),
        of::<autoscaling::v2::HorizontalPodAutoscaler>(),
        of::<policy::v1::PodDisruptionBudget>(),
        of::<networking::v1::Ingress>(),
        of::<networking::v1::IngressClass>(),
        of::<networking::v1::NetworkPolicy>(),
        of::<storage::v1::StorageClass>(),
        of::<rbac::v1::ClusterRole>(),
        of::<rbac::v1::ClusterRoleBinding>(),
        of::<rbac::v1::Role>(),
        of::<rbac::v1::RoleBinding>(),
        of::<apiextensions::v1::CustomResourceDefinition>(),
        of::<admissionregistration::v1::MutatingWebhookConfiguration>(),
        of::<admissionregistration::v1::ValidatingWebhookConfiguration>(),
    ]
    .into_iter()
}

/// All that a preview environment can hold.
pub(crate) fn of_previews() -> Vec<ResourceType> {
    vec![
        of::<core::v1::ConfigMap>(),
        of::<core::v1::Secret>(),
        of::<batch::v1::CronJob>(),
        of::<apps::v1::Deployment>(),
        of::<autoscaling::v2::HorizontalPodAutoscaler>(),
        of::<networking::v1::Ingress>(),
        of::<core::v1::Namespace>(),
        of::<policy::v1::PodDisruptionBudget>(),
        of::<core::v1::Service>(),
        of::<core::v1::ServiceAccount>(),
    ]
}

/// The types that name other objects, or hold data.
pub(crate) fn of_dependants() -> [ResourceType; 13] {
    [
        of::<batch::v1::CronJob>(),
        of::<apps::v1::DaemonSet>(),
        of::<apps::v1::Deployment>(),
        of::<autoscaling::v2::HorizontalPodAutoscaler>(),
        of::<networking::v1::Ingress>(),
        of::<core::v1::PersistentVolume>(),
        of::<core::v1::PersistentVolumeClaim>(),
        of::<rbac::v1::RoleBinding>(),
        of::<core::v1::Service>(),
        of::<core::v1::ServiceAccount>(),
        of::<apps::v1::StatefulSet>(),
        ResourceType::new("elbv2.k8s.aws/v1beta1", "TargetGroupBinding"),
        node_pool(),
    ]
}

/// The load balancer controller's, and Auto Mode's.
pub(crate) fn class_parameters() -> [ResourceType; 2] {
    [PARAMETERS_VERSION, auto_mode::API_VERSION]
        .map(|version| ResourceType::new(version, "IngressClassParams"))
}

/// Karpenter's.
pub(crate) fn node_pool() -> ResourceType {
    ResourceType::new("karpenter.sh/v1", "NodePool")
}

/// Whether every cluster serves it, under the plural of its kind.
pub(crate) fn is_known(resource_type: &ResourceType) -> bool {
    let only_read = [
        of::<core::v1::Event>(),
        of::<core::v1::Node>(),
        of::<core::v1::Pod>(),
        of::<apps::v1::ReplicaSet>(),
        of::<discovery::v1::EndpointSlice>(),
    ];
    common().chain(only_read).any(|one| one == *resource_type)
}
