//! Single requests to the API server, each under a deadline.

use std::{pin::Pin, sync::Arc, time::Duration};

use futures::{AsyncBufRead, AsyncReadExt as _};
use gpugate_model::{keys::FIELD_MANAGER, object::Kind};
use kube::{
    api::{DeleteParams, GetParams, ListParams, LogParams, Patch, PatchParams, PostParams},
    core::Request,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    error::ApiError,
    login::Login,
    transport::{LastStatus, NoRetry},
};

/// A connection to one cluster.
#[derive(Clone)]
pub struct Api {
    login: Login,
    default_namespace: String,
    pub(crate) server: String,
    pub(crate) timeout: Duration,
    /// One for each request that may be under way. Watches take none.
    permits: Arc<Semaphore>,
}

/// Something that RBAC may allow: a verb, an API group, and a resource with an optional `/subresource`.
pub type Access = (&'static str, &'static str, &'static str);

/// An answer, as it arrives.
pub(crate) type Body = Pin<Box<dyn AsyncBufRead + Send>>;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() }
}

async fn read_whole(mut body: Body) -> kube::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).await.map_err(kube::Error::ReadEvents)?;
    Ok(bytes)
}

/// The objects of one kind, in one namespace or in all.
pub struct Collection<'a> {
    pub(crate) api: &'a Api,
    pub(crate) requests: Request,
}

impl Api {
    pub(crate) fn new(login: impl Into<Login>, server: String, timeout: Duration) -> Self {
        let permits = Arc::new(Semaphore::new(Semaphore::MAX_PERMITS));
        Self { login: login.into(), default_namespace: "default".to_owned(), server, timeout, permits }
    }

    /// The same cluster, for requests that come in bursts. Each one under way takes a socket, so only `requests` are
    /// sent at once. The others wait, and their timeout begins when they are sent. Requests through `self` do not wait.
    pub(crate) fn limited_to(&self, requests: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(requests)), ..self.clone() }
    }

    pub(super) fn with_default_namespace(self, default_namespace: String) -> Self {
        Self { default_namespace, ..self }
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// The collection at the best version of `kind`. `namespace` must be a valid name.
    pub fn collection(&self, kind: Kind, namespace: Option<&str>) -> Collection<'_> {
        let root = if kind.group.is_empty() { "api".to_owned() } else { format!("apis/{}", kind.group) };
        let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
        Collection { api: self, requests: Request::new(format!("/{root}/{}/{scope}{}", kind.versions[0], kind.plural)) }
    }

    pub(crate) async fn with_timeout<T>(&self, step: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
        match tokio::time::timeout(self.timeout, step).await {
            Ok(result) => result.map_err(|error| ApiError::from_kube(error, &self.server)),
            Err(_) => Err(ApiError::timed_out(&self.server, self.timeout)),
        }
    }

    /// Sends `request`, and has `read` take the answer. After a 401 it is sent once more, if there are new credentials.
    /// The time that a credential plugin takes does not count against the timeout.
    async fn exchange<T, F>(&self, request: Built, read: impl Fn(Body) -> F) -> Result<T, ApiError>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let request = request.map_err(|error| ApiError::from_kube(kube::Error::BuildRequest(error), &self.server))?;
        let session = self.login.session().await?;
        let result = self.attempt(&session.client, request.clone(), &read).await;
        if matches!(result, Err(ApiError::Unauthorized(_)))
            && let Some(session) = self.login.replace(&session).await?
        {
            return self.attempt(&session.client, request, &read).await;
        }
        result
    }

    /// The client repeats the request after a 429, 503 or 504, until our timeout.
    async fn attempt<T, F>(
        &self,
        client: &kube::Client,
        mut request: http::Request<Vec<u8>>,
        read: &impl Fn(Body) -> F,
    ) -> Result<T, ApiError>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let last_status = LastStatus::default();
        request.extensions_mut().insert(last_status.clone());
        let answer = async { read(Box::pin(client.request_stream(request).await?)).await };
        match (tokio::time::timeout(self.timeout, answer).await, last_status.code()) {
            (Ok(result), _) => result.map_err(|error| ApiError::from_kube(error, &self.server)),
            (Err(_), code @ (429 | 503 | 504)) => Err(ApiError::overloaded(&self.server, code, self.timeout)),
            (Err(_), _) => Err(ApiError::timed_out(&self.server, self.timeout)),
        }
    }

    /// Sends `request`, again if the server says "not now", and returns once the answer has begun.
    pub(crate) async fn open(&self, request: Built) -> Result<Body, ApiError> {
        self.exchange(request, |body| std::future::ready(Ok(body))).await
    }

    async fn send(&self, request: Built) -> Result<Vec<u8>, ApiError> {
        let _permit = self.permits.acquire().await;
        self.exchange(request, read_whole).await
    }

    /// The path under which the API serves `api_version`.
    pub(crate) fn root_of(api_version: &str) -> String {
        format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
    }

    /// What the API says at `path`, below which is a collection or a group's version.
    pub(crate) async fn get_at<T: DeserializeOwned>(&self, path: &str, name: &str) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.send(Request::new(path).get(name, &GetParams::default())).await?)?)
    }

    /// Whether the cluster is known not to serve the API `group`.
    pub(crate) async fn lacks_group(&self, group: &str) -> bool {
        let request = Request::new("/apis").get(group, &GetParams::default());
        !group.is_empty() && self.send(request).await.is_err_and(|error| error.code() == Some(404))
    }

    /// The name by which the cluster knows us.
    pub async fn user(&self) -> Result<String, ApiError> {
        const REVIEW: Kind = Kind {
            name: "SelfSubjectReview",
            group: "authentication.k8s.io",
            versions: &["v1"],
            plural: "selfsubjectreviews",
        };
        let answer: Value = self.collection(REVIEW, None).create(&json!({})).await?;
        let name = answer["status"]["userInfo"]["username"].as_str();
        name.map(str::to_owned).ok_or_else(|| ApiError::Unreadable("no user name in a SelfSubjectReview".to_owned()))
    }

    /// Those of `wanted` that we may not do, in words.
    pub async fn forbidden(&self, wanted: &[Access], namespace: Option<&str>) -> Result<Vec<String>, ApiError> {
        const REVIEW: Kind = Kind {
            name: "SelfSubjectAccessReview",
            group: "authorization.k8s.io",
            versions: &["v1"],
            plural: "selfsubjectaccessreviews",
        };
        let ask = async |(verb, group, path): &Access| {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace});
            let answer: Value =
                self.collection(REVIEW, None).create(&json!({"spec": {"resourceAttributes": attributes}})).await?;
            Ok::<_, ApiError>((answer["status"]["allowed"] != true).then(|| format!("{verb} {path}")))
        };
        let mut refused = Vec::new();
        for access in wanted {
            refused.extend(ask(access).await?);
        }
        Ok(refused)
    }
}

impl Collection<'_> {
    async fn json<T: DeserializeOwned>(&self, request: Built) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.api.send(request).await?)?)
    }

    /// Reads one object.
    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, ApiError> {
        self.json(self.requests.get(name, &GetParams::default())).await
    }

    /// The first few objects whose fields match.
    pub(crate) async fn find(&self, fields: &str) -> Result<Vec<Value>, ApiError> {
        let mut list: Value = self.json(self.requests.list(&ListParams::default().fields(fields).limit(10))).await?;
        Ok(if let Value::Array(items) = list["items"].take() { items } else { Vec::new() })
    }

    /// Creates `object`.
    pub async fn create<T: DeserializeOwned>(&self, object: &Value) -> Result<T, ApiError> {
        self.post(object, false).await
    }

    /// What would be stored for `object`, if admission accepts it.
    pub(crate) async fn try_create(&self, object: &Value) -> Result<Value, ApiError> {
        self.post(object, true).await
    }

    async fn post<T: DeserializeOwned>(&self, object: &Value, dry_run: bool) -> Result<T, ApiError> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.to_owned()) };
        self.json(self.requests.create(&params, object.to_string().into_bytes())).await
    }

    /// Applies a JSON merge patch.
    pub async fn merge<T: DeserializeOwned>(&self, name: &str, patch: &Value) -> Result<T, ApiError> {
        self.json(self.requests.patch(name, &patch_params(), &Patch::Merge(patch))).await
    }

    /// Creates `object`, or replaces the fields that it has.
    pub(crate) async fn apply(&self, name: &str, object: &Value) -> Result<(), ApiError> {
        let params = PatchParams::apply(FIELD_MANAGER).force();
        self.api.send(self.requests.patch(name, &params, &Patch::Apply(object))).await.map(drop)
    }

    /// Evicts the pod with this `name` and `uid`. It is sent once: a 429 is a disruption budget's answer.
    pub(crate) async fn evict(&self, name: &str, uid: &str) -> Result<(), ApiError> {
        let options = json!({"preconditions": {"uid": uid}});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options});
        let request = self.requests.create_subresource(
            "eviction",
            name,
            &PostParams::default(),
            eviction.to_string().into_bytes(),
        );
        let request = request.map(|mut request| {
            request.extensions_mut().insert(NoRetry);
            request
        });
        self.api.send(request).await.map(drop)
    }

    /// What a JSON merge patch would store, admission included.
    pub(crate) async fn try_merge<T: DeserializeOwned>(&self, name: &str, patch: &Value) -> Result<T, ApiError> {
        self.json(self.requests.patch(name, &patch_params().dry_run(), &Patch::Merge(patch))).await
    }

    /// Patches the status. Built-in kinds merge their conditions by type; for custom ones, the list is replaced.
    pub async fn patch_status(&self, name: &str, status: &Value, is_built_in: bool) -> Result<(), ApiError> {
        let patch = if is_built_in { Patch::Strategic(status) } else { Patch::Merge(status) };
        self.api.send(self.requests.patch_subresource("status", name, &patch_params(), &patch)).await.map(drop)
    }

    /// Deletes the object and what it owns; with `version`, only if it has not changed since.
    pub async fn delete(&self, name: &str, version: Option<&str>) -> Result<(), ApiError> {
        let unchanged = kube::api::Preconditions { resource_version: version.map(str::to_owned), uid: None };
        match self.api.send(self.requests.delete(name, &DeleteParams::background().preconditions(unchanged))).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn delete_labelled(&self, labels: &str) -> Result<(), ApiError> {
        let request =
            self.requests.delete_collection(&DeleteParams::background(), &ListParams::default().labels(labels));
        self.api.send(request).await.map(|_| ())
    }

    /// A pod's log. Whatever is not UTF-8 in it is replaced.
    pub(crate) async fn log(&self, pod: &str, params: &LogParams) -> Result<String, ApiError> {
        Ok(String::from_utf8_lossy(&self.api.send(self.requests.logs(pod, params)).await?).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::future::join_all;
    use gpugate_model::object::{Node, Object as _};
    use tokio::time::{Instant, sleep};

    use super::*;

    const ANSWER_TIME: Duration = Duration::from_secs(1);

    fn slow_api() -> Api {
        let answer = tower::service_fn(async |_| {
            sleep(ANSWER_TIME).await;
            Ok::<_, Infallible>(http::Response::new(kube::client::Body::from(b"{}".to_vec())))
        });
        Api::new(kube::Client::new(answer, "default"), String::new(), ANSWER_TIME * 2)
    }

    async fn time_for(requests: usize, api: &Api) -> Duration {
        let (started, nodes) = (Instant::now(), api.collection(Node::KIND, None));
        for answer in join_all((0..requests).map(|_| nodes.get::<Value>("a"))).await {
            assert_eq!(answer.unwrap(), json!({}));
        }
        started.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_waits_its_turn_without_timing_out_or_delaying_other_requests() {
        let api = slow_api();
        let limited = api.limited_to(10);
        assert_eq!(tokio::join!(time_for(50, &limited), time_for(50, &api)), (ANSWER_TIME * 5, ANSWER_TIME));
    }
}
