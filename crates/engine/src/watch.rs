//! Lists and watches one kind, as gpugate's narrow objects.

use std::{
    borrow::Cow,
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use futures::{StreamExt as _, stream::BoxStream};
use gpugate_model::object::Object;
use kube::{
    api::ObjectMeta,
    runtime::watcher::{self, watcher},
};
use serde::{Deserialize, Deserializer};

use crate::{Api, ApiError};

/// How long to wait before listing again after an error. It doubles while the server answers with errors.
const PAUSE: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(16);
/// Watches are renewed this often, which bounds how long a dead connection can pass for a quiet one.
const WATCH_SECONDS: u32 = 60;

/// What a watch reports.
#[derive(Debug)]
pub(crate) enum Seen<T> {
    /// All that there is. A kind that the cluster does not serve has no objects.
    All(Vec<T>),
    Put(T),
    Removed(T),
    /// Nothing more is seen until the next `All`.
    Lost(ApiError),
}

/// Which objects to watch.
#[derive(Clone, Debug)]
pub(crate) struct Scope<T> {
    pub(crate) namespace: Option<String>,
    pub(crate) labels: Option<String>,
    /// Objects that fail this are dropped page by page, so that a list never holds them all.
    pub(crate) keep: fn(&T) -> bool,
    /// How often to look for a kind that the cluster does not serve: often at first, when things are being installed.
    pub(crate) recheck: RangeInclusive<Duration>,
}

/// An object with the little metadata that kube's watcher needs.
#[derive(Clone, Debug)]
struct Watched<T>(ObjectMeta, T);

impl<'de, T: Object> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = T::deserialize(deserializer)?;
        Ok(Self(
            ObjectMeta { resource_version: Some(object.meta().resource_version.clone()), ..ObjectMeta::default() },
            object,
        ))
    }
}

impl<T: Object> kube::Resource for Watched<T> {
    /// The API version.
    type DynamicType = &'static str;
    type Scope = kube::core::DynamicResourceScope;

    fn kind<'a>(_: &'a &'static str) -> Cow<'a, str> {
        T::KIND.name.into()
    }

    fn group<'a>(_: &'a &'static str) -> Cow<'a, str> {
        T::KIND.group.into()
    }

    fn version<'a>(version: &'a &'static str) -> Cow<'a, str> {
        (*version).into()
    }

    fn plural<'a>(_: &'a &'static str) -> Cow<'a, str> {
        T::KIND.plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.0
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.0
    }
}

type Events<T> = BoxStream<'static, Result<watcher::Event<Watched<T>>, watcher::Error>>;

struct Watch<T> {
    api: Api,
    scope: Scope<T>,
    events: Option<Events<T>>,
    /// How long to wait before the next list.
    pause: Duration,
    started: Instant,
}

/// Never ends. After any error it lists afresh, so that `All` tells the reader that it sees again.
pub(crate) fn watch<T: Object>(api: Api, scope: Scope<T>) -> BoxStream<'static, Seen<T>> {
    let watch = Watch { api, scope, events: None, pause: Duration::ZERO, started: Instant::now() };
    futures::stream::unfold(watch, async |mut watch| Some((watch.next().await.unwrap_or_else(Seen::Lost), watch)))
        .boxed()
}

impl<T: Object> Watch<T> {
    async fn next(&mut self) -> Result<Seen<T>, ApiError> {
        let Some(mut events) = self.events.take() else { return self.list().await.map(Seen::All) };
        let event = events.next().await;
        let seen = match self.classify(event)? {
            watcher::Event::Apply(Watched(_, object)) => Seen::Put(object),
            watcher::Event::Delete(Watched(_, object)) => Seen::Removed(object),
            _ => Seen::All(self.rest_of_list(&mut events).await?),
        };
        self.events = Some(events);
        Ok(seen)
    }

    async fn list(&mut self) -> Result<Vec<T>, ApiError> {
        tokio::time::sleep(self.pause).await;
        for version in T::KIND.versions {
            let client = self.api.client.clone();
            let objects = match &self.scope.namespace {
                Some(namespace) => kube::Api::namespaced_with(client, namespace, version),
                None => kube::Api::all_with(client, version),
            };
            let config = watcher::Config { label_selector: self.scope.labels.clone(), ..watcher::Config::default() };
            let mut events = watcher(objects, config.timeout(WATCH_SECONDS)).boxed();
            match self.rest_of_list(&mut events).await {
                Err(error) if error.code() == Some(404) && !T::KIND.group.is_empty() => {}
                // RBAC refuses before the server notices that it has no such kind.
                Err(error) if error.code() == Some(403) && self.api.lacks_group(T::KIND.group).await => {
                    break;
                }
                listed => {
                    let is_refusal = listed.as_ref().is_err_and(|error| error.code().is_some());
                    self.pause =
                        if is_refusal { self.pause * 2 } else { Duration::ZERO }.clamp(*PAUSE.start(), *PAUSE.end());
                    self.events = listed.is_ok().then_some(events);
                    return listed;
                }
            }
        }
        self.pause = (self.started.elapsed() / 10).clamp(*self.scope.recheck.start(), *self.scope.recheck.end());
        Ok(Vec::new())
    }

    async fn rest_of_list(&mut self, events: &mut Events<T>) -> Result<Vec<T>, ApiError> {
        let mut objects = Vec::new();
        loop {
            let event = tokio::time::timeout(self.api.timeout, events.next()).await;
            match self.classify(event.map_err(|_| ApiError::timed_out(&self.api.server, self.api.timeout))?)? {
                watcher::Event::InitApply(Watched(_, object)) if (self.scope.keep)(&object) => objects.push(object),
                watcher::Event::InitDone => return Ok(objects),
                _ => {}
            }
        }
    }

    fn classify<E>(&self, event: Option<Result<E, watcher::Error>>) -> Result<E, ApiError> {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        event.unwrap_or(Err(NoResourceVersion)).map_err(|error| match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
                ApiError::from_kube(error, &self.api.server)
            }
            WatchError(status) => ApiError::from_status(&status),
            NoResourceVersion => ApiError::Unreadable(format!("the list of {} has no version", T::KIND.plural)),
        })
    }
}
