//! The stacks that may hold some resources.

use std::collections::BTreeSet;

use aws_sdk_cloudformation::types::{ResourceStatus, StackStatus, TemplateStage};
use eksup_engine::Result;
use eksup_model::cloudformation::{Adopted, Stack, StackResource};

use crate::Account;
use crate::error::OrFault;
use crate::values::text;

impl Account {
    /// One call at a time: CloudFormation's rate limit is low, and shared with the whole account.
    pub async fn stacks_holding(&self, adopted: &[Adopted]) -> Result<Vec<Stack>> {
        // A search by id gives only one stack, which may be that of a namesake of another type.
        let mut names: BTreeSet<_> =
            (adopted.iter().filter_map(|one| one.tagged_stack.clone())).collect();
        for id in adopted.iter().flat_map(|one| &one.ids) {
            names.extend(self.pace().retry(|| Box::pin(self.stack_of(id))).await?);
        }
        let mut stacks = Vec::new();
        for name in &names {
            stacks.extend(self.pace().retry(|| Box::pin(self.stack(name))).await?);
        }
        Ok(stacks)
    }

    async fn stack_of(&self, physical_id: &str) -> Result<Option<String>> {
        let request = self.cloudformation().describe_stack_resources();
        let found = unless_absent(request.physical_resource_id(physical_id).send().await)?;
        let resources = found.and_then(|reply| reply.stack_resources);
        Ok((resources.into_iter().flatten()).find_map(|one| one.stack_name))
    }

    async fn stack(&self, name: &str) -> Result<Option<Stack>> {
        let client = self.cloudformation();
        let found = unless_absent(client.describe_stacks().stack_name(name).send().await)?;
        let mut stacks = found.and_then(|reply| reply.stacks).into_iter().flatten();
        let Some(stack) = stacks.find(|one| one.stack_status != Some(StackStatus::DeleteComplete))
        else {
            return Ok(None);
        };
        let template =
            (client.get_template().stack_name(name)).template_stage(TemplateStage::Processed);
        let template = template.send().await.or_fault()?.template_body;
        let mut resources = all!(client.list_stack_resources().stack_name(name)).await?;
        resources.retain(|one| {
            !matches!(
                one.resource_status,
                Some(ResourceStatus::DeleteComplete | ResourceStatus::DeleteSkipped)
            )
        });
        let resources = resources.iter().map(|one| StackResource {
            logical_id: text(one.logical_resource_id()),
            physical_id: text(one.physical_resource_id()),
            resource_type: text(one.resource_type()),
        });
        Ok(Some(Stack {
            name: name.to_owned(),
            is_nested: stack.parent_id.is_some(),
            is_protected: stack.enable_termination_protection == Some(true),
            parameters: (stack
                .parameters()
                .iter()
                .map(|one| text(one.parameter_key())))
            .collect(),
            template: template.unwrap_or_default(),
            resources: resources.collect(),
        }))
    }
}

/// CloudFormation has one code for every mistake, so only the message says that there is no stack.
fn unless_absent<T>(reply: impl OrFault<T>) -> Result<Option<T>> {
    match reply.or_fault() {
        Err(fault)
            if fault.has_code(&["ValidationError"]) && fault.message.contains("does not exist") =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
