//! Finds out who made each change that `drift` has found. Nothing here can fail the check.

use std::collections::{BTreeMap, BTreeSet};

use eksup_config::Config;
use eksup_engine::{Action, Address, Change, Class, Fault, Kind};
use eksup_model::attribution::{self, Asker, Attribution, Author, Edit, Question};
use eksup_model::kinds::eks::AwsAuth;
use eksup_model::kinds::kube::Object;
use futures::future::join_all;

use super::context::Context;
use super::input;
use super::planning::Planning;
use super::session::Session;

/// Each edit is tried by loading the file with it.
const MOST_EDITS: usize = 20;

/// Where the answer for one field comes from.
enum Source {
    CloudTrail(Question),
    Known(Result<Author, String>),
}

type Inquiry = (Option<String>, Source);

pub async fn of(
    context: &Context,
    session: &Session,
    config: &Config,
    planning: &Planning,
) -> Vec<Attribution> {
    let document = &planning.document;
    if !document.has_drift() || !planning.exists() {
        return Vec::new();
    }
    let asker = Asker::new(session.env(), &planning.inventory, &planning.plan);
    let objects = live_objects(session, planning).await;
    let changes = (document.changes.iter()).map(|change| {
        let inquiries = inquiries(&asker, change, objects.get(&change.address));
        (
            &change.address,
            inquiries,
            attribution::edits_for(config, change),
        )
    });
    let alerts = document.alerts.iter().map(|alert| {
        let edit = attribution::edit_for_alert(config, alert);
        (
            &alert.address,
            vec![(None, asked(asker.about_alert(alert), UNTRACEABLE))],
            vec![edit],
        )
    });
    let all: Vec<_> = changes.chain(alerts).collect();

    let sources = all.iter().flat_map(|(_, inquiries, _)| inquiries);
    let questions: Vec<_> = sources
        .filter_map(|(_, source)| match source {
            Source::CloudTrail(question) => Some(question),
            Source::Known(_) => None,
        })
        .collect();
    let regions: BTreeSet<_> = questions.iter().map(|one| one.region.as_str()).collect();
    let since = planning.record.as_ref().map(|record| record.created_at);
    let searches = join_all(regions.into_iter().map(async |region| {
        let own: Vec<_> = (questions.iter().copied().filter(|one| one.region == region)).collect();
        let (search, fault) = session
            .aws
            .in_region(region)
            .search_events(&own, since)
            .await;
        (region, (search, fault.map(failure)))
    }));
    let searches = BTreeMap::from_iter(searches.await);

    let (mut found, mut tried) = (Vec::new(), 0);
    for (address, inquiries, edits) in &all {
        let mut one = Attribution::new((*address).clone());
        for (field, source) in inquiries {
            let answer = match source {
                Source::Known(answer) => answer.clone(),
                Source::CloudTrail(question) => {
                    let (search, failure) = &searches[question.region.as_str()];
                    search.answer(question, failure.as_deref())
                }
            };
            one.add(field.as_deref(), answer);
        }
        for edit in edits {
            tried += 1;
            if tried <= MOST_EDITS {
                one.accept.extend(in_file(context, edit).await);
            }
        }
        found.push(one);
    }
    found
}

const UNTRACEABLE: &str = "no call that names it can be told from those about other resources";
const DERIVED: &str = "no call sets this, so it follows from another change, or from the file";

fn asked(question: Option<Question>, otherwise: &str) -> Source {
    question.map_or_else(|| unknown(otherwise), Source::CloudTrail)
}

fn unknown(reason: &str) -> Source {
    Source::Known(Err(reason.to_owned()))
}

fn inquiries(asker: &Asker<'_>, change: &Change, object: Option<&Object>) -> Vec<Inquiry> {
    let is_of_aws = Asker::is_of_aws(&change.address);
    let whole = match change.action {
        Action::Delete | Action::Release | Action::Adopt => return Vec::new(),
        Action::Create if is_of_aws => asked(asker.about_loss(change), UNTRACEABLE),
        Action::Create => unknown(
            "it is new in the file, or was deleted, which only Kubernetes's audit log records",
        ),
        _ if is_of_aws || object.is_some() => {
            let each = change.fields.iter().map(|field| {
                let source = match (
                    object,
                    object.and_then(|one| asker.about_load_balancer(one, field)),
                ) {
                    (_, Some(question)) => Source::CloudTrail(question),
                    (Some(object), None) if change.address.kind() == AwsAuth::NAME => {
                        let list = field.path.split('.').next().unwrap_or_default();
                        Source::Known(object.author_of(&AwsAuth::field_of(list)))
                    }
                    (Some(object), None) => Source::Known(object.author_of(field)),
                    (None, None) => asked(asker.about_field(change, field), DERIVED),
                };
                (Some(field.path.clone()), source)
            });
            return each.collect();
        }
        // A release's objects have their own changes, and the record follows the file.
        _ => return Vec::new(),
    };
    vec![(None, whole)]
}

async fn live_objects(session: &Session, planning: &Planning) -> BTreeMap<Address, Object> {
    let transitions = planning.transitions(|_| false).into_iter();
    let mut objects: BTreeMap<_, _> =
        (transitions.filter_map(|one| Some((one.address, one.before?)))).collect();
    let aws_auth = Address::new(AwsAuth::NAME, AwsAuth::KEY);
    if (planning.document.changes.iter()).any(|change| change.address == aws_auth) {
        let found = session.kube.aws_auth_config_map().await.ok().flatten();
        objects.extend(found.map(|object| (aws_auth, object)));
    }
    objects
}

fn failure(fault: Fault) -> String {
    match fault.class {
        Class::Denied => "this caller may not call cloudtrail:LookupEvents".to_owned(),
        _ => fault.message,
    }
}

/// The edit as the file must spell it, unless the file would then be refused.
async fn in_file(context: &Context, edit: &Edit) -> Option<Edit> {
    let mut flags = context.flags.clone();
    // A preview's file is its host's, so an edit would change that too.
    if flags.on.is_some() {
        return None;
    }
    flags.set.push(edit.assignment());
    input::config_alone(&flags).await.ok()?;
    let entry = flags.env.map(|entry| format!("environments.{entry}."));
    Some(Edit {
        key: format!("{}{}", entry.unwrap_or_default(), edit.key),
        value: edit.value.clone(),
    })
}
