//! The verbs of the Kubernetes API, on objects of any type.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use eksup_engine::{Class, Fault, Pace, Result};
use eksup_model::kinds::kube::{Json, Object, ResourceType, marks, typed};
use eksup_model::sleep::Sleep;
use futures::StreamExt;
use k8s_openapi::Resource;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::{
    DeleteParams, DynamicObject, ListParams, Patch, PatchParams, WatchEvent, WatchParams,
};
use kube::core::Selector;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::client::{Call, Client};
use crate::discovery::Discovered;
use crate::{ClusterSource, types};

const PAGE_SIZE: u32 = 500;
/// Each watch holds a connection of its own.
const WATCHES_AT_ONCE: usize = 48;
/// The field selector of pods that have not ended.
pub(crate) const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// Which objects of a type to list. The default is all of them, in every namespace.
#[derive(Clone, Copy, Default)]
pub(crate) struct Query<'a> {
    namespace: &'a str,
    labels: &'a str,
    fields: &'a str,
}

impl<'a> Query<'a> {
    pub fn labelled(labels: &'a str) -> Self {
        Self {
            labels,
            ..Self::default()
        }
    }

    pub fn within(self, namespace: &'a str) -> Self {
        Self { namespace, ..self }
    }

    pub fn with_fields(self, fields: &'a str) -> Self {
        Self { fields, ..self }
    }
}

pub(crate) struct Api {
    pub client: Client,
    pub discovered: Discovered,
    watches: Semaphore,
    /// Reads undo what this has stopped.
    sleep: RwLock<Option<Arc<Sleep>>>,
    /// Whether this run may adopt the objects of a forgotten environment.
    pub takes_back: AtomicBool,
}

impl Api {
    pub fn new(source: Arc<dyn ClusterSource>, pace: Pace) -> Self {
        Self {
            client: Client::new(source, pace),
            discovered: Discovered::default(),
            watches: Semaphore::new(WATCHES_AT_ONCE),
            sleep: RwLock::default(),
            takes_back: AtomicBool::default(),
        }
    }

    pub fn show_awake(&self, sleep: Option<Arc<Sleep>>) {
        *self.sleep.write().unwrap_or_else(PoisonError::into_inner) = sleep;
    }

    fn as_read(&self, resource_type: &ResourceType, found: DynamicObject) -> Object {
        let mut object = object(resource_type, found);
        if let Some(sleep) = &*self.sleep.read().unwrap_or_else(PoisonError::into_inner) {
            sleep.show_awake(&mut object);
        }
        object
    }

    /// A type that the server does not know has no objects.
    pub async fn list(&self, listed: &ResourceType, query: Query<'_>) -> Result<Vec<Object>> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params = params.labels(query.labels).fields(query.fields);
        let mut objects = Vec::new();
        loop {
            let next = &params;
            let request = |api: Dynamic| async move { api.list(next).await };
            let page = self.send(Call::Read, listed, query.namespace, "", request);
            let Some(page) = page.await? else {
                return Ok(objects);
            };
            objects.extend(page.items.into_iter().map(|one| self.as_read(listed, one)));
            match page.metadata.continue_.as_deref() {
                None | Some("") => return Ok(objects),
                Some(token) => params = params.continue_token(token),
            }
        }
    }

    /// The objects with these labels in every namespace, of which the server sends only the metadata.
    pub async fn list_metadata(&self, listed: &ResourceType, labels: &str) -> Result<Vec<Object>> {
        let params = &ListParams::default().labels(labels);
        let request = |api: Dynamic| async move { api.list_metadata(params).await };
        let found = self.send(Call::Read, listed, "", "", request).await?;
        let ResourceType { api_version, kind } = listed;
        let objects = found.into_iter().flat_map(|list| list.items).map(|one| {
            json!({"apiVersion": api_version, "kind": kind, "metadata": one.metadata}).into()
        });
        Ok(objects.collect())
    }

    /// The objects of a built-in type, whole, as they must be to be compared or written.
    pub async fn objects<K: Resource>(&self, query: Query<'_>) -> Result<Vec<Object>> {
        self.list(&types::of::<K>(), query).await
    }

    /// The same as values of that type, to be judged.
    pub async fn typed<K>(&self, query: Query<'_>) -> Result<Vec<K>>
    where
        K: Resource + DeserializeOwned + Default,
    {
        let objects = self.objects::<K>(query).await?;
        Ok(objects.iter().map(Object::typed).collect())
    }

    pub async fn get(
        &self,
        resource_type: &ResourceType,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Object>> {
        let request = |api: Dynamic| async move { api.get(name).await };
        let found = self.send(Call::Read, resource_type, namespace, name, request);
        Ok(found.await?.map(|one| self.as_read(resource_type, one)))
    }

    pub async fn object<K: Resource>(&self, namespace: &str, name: &str) -> Result<Option<Object>> {
        self.get(&types::of::<K>(), namespace, name).await
    }

    /// What the server now holds under this object's name.
    pub async fn reload(&self, object: &Object) -> Result<Option<Object>> {
        self.get(&object.resource_type(), object.namespace(), object.name())
            .await
    }

    /// Applies it on the server's side, taking over any field that another has set.
    pub async fn apply(&self, object: &Object) -> Result<Object> {
        let (params, body) = (forced(marks::FIELD_MANAGER), &*object.manifest);
        self.patch(Call::Write(body), object, &params, &Patch::Apply(body))
            .await
    }

    /// What the server would hold if `body` were applied in the place of `object`.
    pub async fn try_apply(&self, object: &Object, body: &Value) -> Result<Object> {
        let params = forced(object.field_manager()).dry_run();
        self.patch(Call::DryRun(body), object, &params, &Patch::Apply(body))
            .await
    }

    /// The server validates a new object before it finds that the name is taken.
    pub async fn try_create(&self, object: &Object) -> Result<()> {
        let request = |api: Dynamic| async move {
            // `Api::create` cannot ask for strict validation, without which an unknown field passes.
            let path = format!("{}?dryRun=All&fieldValidation=Strict", api.resource_url());
            let request = http::Request::post(path)
                .header(http::header::CONTENT_TYPE, "application/json")
                .body(object.manifest.to_string().into_bytes())
                .map_err(kube::Error::HttpError)?;
            api.into_client().request_text(request).await
        };
        let call = Call::DryRun(&object.manifest);
        self.send_about(call, object, request).await.map(drop)
    }

    pub async fn merge(&self, object: &Object, patch: &Value) -> Result<Object> {
        self.merge_as(marks::FIELD_MANAGER, object, patch).await
    }

    pub async fn merge_as(&self, manager: &str, object: &Object, patch: &Value) -> Result<Object> {
        let params = PatchParams::apply(manager);
        self.patch(Call::Write(patch), object, &params, &Patch::Merge(patch))
            .await
    }

    /// Merges lists by their keys, which the server does only for its own types.
    pub async fn merge_strategically(&self, object: &Object, patch: &Value) -> Result<Object> {
        let params = PatchParams::apply(marks::FIELD_MANAGER);
        self.patch(
            Call::Write(patch),
            object,
            &params,
            &Patch::Strategic(patch),
        )
        .await
    }

    /// Patches its `scale`, which the webhooks for the object itself are not asked about.
    pub async fn scale(&self, manager: &str, object: &Object, patch: &Value) -> Result<()> {
        let (params, body) = (&PatchParams::apply(manager), &Patch::Merge(patch));
        let request =
            |api: Dynamic| async move { api.patch_scale(object.name(), params, body).await };
        let scaled = self.send_about(Call::Write(patch), object, request);
        scaled.await.map(drop)
    }

    async fn patch(
        &self,
        call: Call<'_>,
        target: &Object,
        params: &PatchParams,
        patch: &Patch<&Value>,
    ) -> Result<Object> {
        let resource_type = target.resource_type();
        let unknown = || {
            Fault::new(Class::Lagging, format!("the cluster does not know the type {resource_type}"))
                .with_hint("check its apiVersion and kind, and that a chart, manifest or add-on brings its CRD")
        };
        let request = |api: Dynamic| async move { api.patch(target.name(), params, patch).await };
        let patched = self.send_about(call, target, request).await?;
        Ok(object(&resource_type, patched.ok_or_else(unknown)?))
    }

    /// Deletes it, and then all that it owns.
    pub async fn delete(&self, object: &Object) -> Result<()> {
        // Left to its default, a Job would orphan its pods.
        self.delete_with(object, &DeleteParams::background()).await
    }

    /// Deletes it, and leaves all that it owns.
    pub async fn delete_alone(&self, object: &Object) -> Result<()> {
        self.delete_with(object, &DeleteParams::orphan()).await
    }

    async fn delete_with(&self, object: &Object, params: &DeleteParams) -> Result<()> {
        let request = |api: Dynamic| async move { api.delete(object.name(), params).await };
        let deleted = self.send_about(Call::Delete, object, request);
        deleted.await.map(drop)
    }

    /// Deletes a pod, if its disruption budget allows that now.
    pub async fn evict(&self, namespace: &str, name: &str) -> Result<()> {
        let request = |api: Dynamic| async move {
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
            let request = http::Request::post(format!("{}/{name}/eviction", api.resource_url()))
                .header(http::header::CONTENT_TYPE, "application/json")
                .body(eviction.to_string().into_bytes())
                .map_err(kube::Error::HttpError)?;
            api.into_client().request_text(request).await
        };
        let pods = types::of::<Pod>();
        let evicted = self.send(Call::Delete, &pods, namespace, name, request);
        evicted.await.map(drop)
    }

    /// Returns once the object has changed, or after `limit`. `None` if it cannot be watched.
    pub async fn watch(&self, object: &Object, limit: Duration) -> Option<()> {
        let watch = async {
            let _turn = self.watches.acquire().await;
            let (resource, scope) = self.resource(&object.resource_type()).await.ok()??;
            let api = Dynamic::dynamic(self.client.for_watch().await?, &resource, &scope);
            let api = api.constrain(object.namespace());
            let name = format!("metadata.name={}", object.name());
            let params = WatchParams::default().fields(&name).disable_bookmarks();
            let since = object.manifest["metadata"]["resourceVersion"].text();
            let mut events = api.watch(&params, since).await.ok()?.boxed();
            let first = events.next().await?.ok()?;
            (!matches!(first, WatchEvent::Error(_))).then_some(())
        };
        tokio::time::timeout(limit, watch).await.unwrap_or(Some(()))
    }

    async fn send_about<T, F: Future<Output = kube::Result<T>>>(
        &self,
        call: Call<'_>,
        object: &Object,
        request: impl Fn(Dynamic) -> F,
    ) -> Result<Option<T>> {
        let (namespace, name) = (object.namespace(), object.name());
        self.send(call, &object.resource_type(), namespace, name, request)
            .await
    }

    /// As [`Client::send`], and `None` for a type that the server does not know.
    async fn send<T, F: Future<Output = kube::Result<T>>>(
        &self,
        call: Call<'_>,
        resource_type: &ResourceType,
        namespace: &str,
        name: &str,
        request: impl Fn(Dynamic) -> F,
    ) -> Result<Option<T>> {
        let Some((resource, scope)) = self.resource(resource_type).await? else {
            return Ok(None);
        };
        let request =
            |client| request(Dynamic::dynamic(client, &resource, &scope).constrain(namespace));
        let target = format!("{resource_type} {namespace}/{name}");
        self.client.send(call, &target, request).await
    }
}

type Dynamic = kube::Api<DynamicObject>;

fn forced(manager: &str) -> PatchParams {
    PatchParams::apply(manager).force().validation_strict()
}

/// The items of a built-in type's list do not say what they are.
fn object(resource_type: &ResourceType, found: DynamicObject) -> Object {
    let ResourceType { api_version, kind } = resource_type;
    let mut manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": found.metadata});
    if let (Value::Object(fields), Value::Object(rest)) = (&mut manifest, found.data) {
        fields.extend(rest);
    }
    manifest.into()
}

/// The label selector of a workload's or a budget's pods, as a query takes it.
pub(crate) fn pod_selector(object: &Object) -> Result<String> {
    let selector: LabelSelector = typed(&object.manifest["spec"]["selector"]);
    let selector = Selector::try_from(selector);
    let unusable = |error| Fault::fatal(format!("the selector of {}: {error}", object.key()));
    Ok(selector.map_err(unusable)?.to_string())
}
