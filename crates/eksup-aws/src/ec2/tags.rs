use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};
use eksup_engine::{Class, FieldChange, Result};
use eksup_model::Tags;
use eksup_model::tags::{ENVIRONMENT, TagEdits};

use crate::Aws;
use crate::error::OrFault;

pub(crate) fn filter(name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Filter {
    Filter::builder()
        .name(name)
        .set_values(Some(values.into_iter().map(Into::into).collect()))
        .build()
}

pub(crate) fn tags_of(tags: &[Tag]) -> Tags {
    let pair = |tag: &Tag| Some((tag.key.clone()?, tag.value.clone().unwrap_or_default()));
    tags.iter().filter_map(pair).collect()
}

fn to_sdk(tags: &Tags) -> Vec<Tag> {
    tags.iter()
        .map(|(key, value)| Tag::builder().key(key).value(value).build())
        .collect()
}

pub(crate) fn tag_specification(resource: ResourceType, tags: &Tags) -> TagSpecification {
    TagSpecification::builder()
        .resource_type(resource)
        .set_tags(Some(to_sdk(tags)))
        .build()
}

impl Aws {
    /// Selects the environment's resources in any Describe call.
    pub(crate) fn owned(&self) -> Filter {
        filter(&format!("tag:{ENVIRONMENT}"), [&self.env.name])
    }

    /// Applies the changes to the field `tags`, if there are any.
    pub(crate) async fn retag_ec2(&self, id: &str, changes: &[FieldChange]) -> Result<()> {
        self.edit_ec2_tags(id, TagEdits::of("tags", changes)).await
    }

    pub(crate) async fn edit_ec2_tags(&self, id: &str, edits: TagEdits) -> Result<()> {
        let edit = async {
            if !edits.remove.is_empty() {
                let keys = edits
                    .remove
                    .iter()
                    .map(|key| Tag::builder().key(key).build())
                    .collect();
                self.ec2()
                    .delete_tags()
                    .resources(id)
                    .set_tags(Some(keys))
                    .send()
                    .await
                    .or_fault()?;
            }
            if !edits.set.is_empty() {
                self.ec2()
                    .create_tags()
                    .resources(id)
                    .set_tags(Some(to_sdk(&edits.set)))
                    .send()
                    .await
                    .or_fault()?;
            }
            Result::<()>::Ok(())
        };
        // Each type of resource has its own code for an id that is not visible yet.
        edit.await.map_err(|fault| match &fault.code {
            Some(code) if code.ends_with("NotFound") => fault.with_class(Class::Lagging),
            _ => fault,
        })
    }
}
