//! Reading a whole cluster for `import`, by following ids from its description. It only reads.

use std::collections::BTreeMap;

use aws_sdk_autoscaling::types as scaling;
use eksup_engine::{Fault, Kind, Live, Result};
use eksup_model::audit::Entry;
use eksup_model::facts::ownership::{NODE_GROUP_TAG, cluster_tag};
use eksup_model::import::{Group, LiveCluster};
use eksup_model::kinds::compute::{AutoScalingGroup, GroupOutput, NodeGroup, TemplateVersion};
use eksup_model::kinds::eks::{AccessEntry, Addon, Cluster, IdentityProvider, LogGroup};
use jiff::Timestamp;

use crate::Aws;
use crate::autoscaling::tags_of;
use crate::ec2::{Template, template_data};
use crate::eks::{live_cluster, live_group, live_profile, serves};
use crate::facts::existing_vpc;
use crate::fan_out::read_each;
use crate::values::{text, timestamp, word};

impl Aws {
    /// The cluster that has the name of the environment's, whoever made it.
    pub async fn live_cluster(&self) -> Result<LiveCluster> {
        let (name, region) = (self.cluster(), &self.env.region);
        let Some(found) = self.describe_cluster(name).await? else {
            let message = format!(
                "there is no cluster {name} in account {}, region {region}",
                self.env.account
            );
            return Err(
                Fault::fatal(message).with_hint("check its spelling, --region and --profile")
            );
        };
        if found.connector_config.is_some() || found.outpost_config.is_some() {
            let message = format!(
                "{name} is a connected or an Outposts cluster, which eksup cannot describe"
            );
            return Err(Fault::fatal(message));
        }
        let mut cluster = live_cluster(Cluster::KEY.to_owned(), &found);
        let (spec, output) = (&cluster.spec, &cluster.output);
        let log_group = async {
            match spec.log_types.is_empty() {
                true => Ok(None),
                false => self.read_log_group(&LogGroup::name_for(name)).await,
            }
        };
        let (vpc, primary, log_group, provider, groups, scaling_groups) = tokio::try_join!(
            Box::pin(existing_vpc(self, &spec.vpc_id)),
            Box::pin(self.security_group(&output.primary_group)),
            Box::pin(log_group),
            Box::pin(async {
                match output.issuer.strip_prefix("https://") {
                    Some(issuer) => self.get_oidc_provider(issuer).await,
                    None => Ok(None),
                }
            }),
            Box::pin(self.every_node_group()),
            Box::pin(self.every_scaling_group()),
        )?;
        let (profiles, addons, entries, identity_providers, associations) = tokio::try_join!(
            Box::pin(self.fargate_profiles(name)),
            Box::pin(self.every_addon()),
            Box::pin(self.every_entry(spec)),
            Box::pin(self.every_identity_provider()),
            Box::pin(self.association_summaries(name, None)),
        )?;
        cluster.spec.primary_group_tags = primary.map(|group| group.tags).unwrap_or_default();
        let own = associations.iter().filter(|one| one.owner_arn.is_none());
        Ok(LiveCluster {
            env: self.env().clone(),
            cluster,
            created_at: found.created_at().and_then(timestamp),
            inactive_as: (!serves(&found)).then(|| word(found.status())),
            has_hybrid_nodes: (found.remote_network_config())
                .is_some_and(|remote| !remote.remote_node_networks().is_empty()),
            vpc,
            log_group: log_group.map(|group| group.spec),
            has_oidc_provider: provider.is_some(),
            groups,
            scaling_groups,
            profiles: (profiles.iter())
                .map(|one| live_profile(String::new(), one))
                .collect(),
            addons,
            entries,
            identity_providers,
            pod_identities: own
                .map(|one| format!("{}/{}", text(one.namespace()), text(one.service_account())))
                .collect(),
        })
    }

    async fn every_node_group(&self) -> Result<Vec<Group<NodeGroup>>> {
        let names = self.node_group_names(self.cluster()).await?;
        read_each(
            names
                .iter()
                .map(|name| Box::pin(self.managed_group(name)))
                .collect(),
        )
        .await
    }

    async fn managed_group(&self, name: &str) -> Result<Option<Group<NodeGroup>>> {
        let Some(found) = self.node_group(self.cluster(), name).await? else {
            return Ok(None);
        };
        let mut live = live_group(String::new(), &found);
        if !live.output.auto_scaling_group.is_empty() {
            let scaling_group = self.scaling_group(&live.output.auto_scaling_group).await?;
            live.spec.scaling_group_tags = scaling_group.as_ref().map(tags_of);
        }
        let template = live.spec.template.clone();
        self.with_launch(live, &template).await.map(Some)
    }

    async fn every_scaling_group(&self) -> Result<Vec<Group<AutoScalingGroup>>> {
        let mut found = self
            .scaling_groups("tag-key", &cluster_tag(self.cluster()))
            .await?;
        found.retain(|group| !tags_of(group).contains_key(NODE_GROUP_TAG));
        read_each(
            found
                .iter()
                .map(|one| Box::pin(self.self_managed_group(one)))
                .collect(),
        )
        .await
    }

    async fn self_managed_group(
        &self,
        found: &scaling::AutoScalingGroup,
    ) -> Result<Option<Group<AutoScalingGroup>>> {
        let live = self.in_full("", found).await?;
        let template = live.spec.launch.template.clone();
        self.with_launch(live, &template).await.map(Some)
    }

    async fn with_launch<K: Kind<Output = GroupOutput>>(
        &self,
        live: Live<K>,
        named: &TemplateVersion,
    ) -> Result<Group<K>> {
        let mut group = Group {
            live,
            template: None,
            profile_role: None,
            schedules: BTreeMap::new(),
        };
        if !named.id.is_empty() {
            let version = Some(named.version.as_str()).filter(|text| !text.is_empty());
            let found = self
                .template_version(Template::Id(&named.id), version.unwrap_or("$Default"))
                .await?;
            group.template = found.map(|one| {
                one.launch_template_data
                    .map(template_data)
                    .unwrap_or_default()
            });
        }
        if let Some(arn) = (group.template.as_ref()).and_then(|data| data.instance_profile.as_ref())
        {
            let profile = self
                .instance_profile(arn.rsplit('/').next().unwrap_or_default())
                .await?;
            group.profile_role = profile.and_then(|mut one| Some(one.roles.pop()?.arn));
        }
        let scaling_group = &group.live.output.auto_scaling_group;
        if !scaling_group.is_empty() {
            let all = self.schedules("", scaling_group).await?.into_iter();
            group.schedules = all
                .map(|one| (one.key.trim_start_matches('/').to_owned(), one.spec))
                .collect();
        }
        Ok(group)
    }

    async fn every_addon(&self) -> Result<Vec<Live<Addon>>> {
        let names = self.addon_names(self.cluster()).await?;
        read_each(names.iter().map(|name| self.whole_addon(name)).collect()).await
    }

    async fn every_entry(&self, cluster: &Cluster) -> Result<Vec<(Entry, bool)>> {
        if !cluster.has_access_entries() {
            return Ok(Vec::new());
        }
        let principals = self.access_entry_principals(self.cluster()).await?;
        read_each(
            principals
                .iter()
                .map(|arn| Box::pin(self.entry_and_principal(arn)))
                .collect(),
        )
        .await
    }

    async fn entry_and_principal(&self, arn: &str) -> Result<Option<(Entry, bool)>> {
        let Some((entry, created_at)) = self.read_dated_entry(arn).await? else {
            return Ok(None);
        };
        let is_named = entry.spec.entry_type == AccessEntry::STANDARD
            && arn.contains('/')
            && !arn.contains("/aws-service-role/");
        let exists =
            is_named && (self.resolve_principal(arn).await?).is_some_and(|known| known.arn == arn);
        let entry = Entry {
            spec: entry.spec,
            created_at: created_at.unwrap_or(Timestamp::MAX),
        };
        Ok(Some((entry, exists)))
    }

    async fn every_identity_provider(&self) -> Result<Vec<IdentityProvider>> {
        let names = self.identity_provider_names().await?;
        let found = read_each(
            names
                .iter()
                .map(|name| self.any_identity_provider(name))
                .collect(),
        )
        .await?;
        Ok(found.into_iter().map(|one| one.spec).collect())
    }
}
