//! The AdmissionReview envelope. The objects inside are decoded later, so a bad one still gets its answer.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use gpugate_model::object::{ClusterPolicy, Node, NvidiaDriver, Object, Pod};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request<'a> {
    uid: String,
    kind: GroupKind,
    #[serde(default)]
    pub(super) name: String,
    #[serde(default)]
    sub_resource: String,
    #[serde(default)]
    user_info: UserInfo,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct GroupKind {
    #[serde(default)]
    group: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: String,
}

/// A write: the object before, unless it is being created, and after.
pub(super) struct Write<T> {
    pub(super) old: Option<T>,
    pub(super) new: T,
}

impl<'a> Request<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Result<Self, serde_json::Error> {
        serde_json::from_slice::<Review>(body).map(|review| review.request)
    }

    /// The kind, as one of a few fixed words.
    pub(super) fn kind(&self) -> &'static str {
        let known = [Node::KIND, ClusterPolicy::KIND, NvidiaDriver::KIND, Pod::KIND];
        known
            .iter()
            .find(|kind| (kind.group, kind.name) == (&self.kind.group, &self.kind.kind))
            .map_or("other", |kind| kind.name)
    }

    pub(super) fn user(&self) -> &str {
        &self.user_info.username
    }

    /// The write, if it creates or updates a `T` itself, as opposed to its status.
    pub(super) fn write<T: Object>(&self) -> Result<Option<Write<T>>, serde_json::Error> {
        let Some(new) = self.object.filter(|_| self.kind() == T::KIND.name && self.sub_resource.is_empty()) else {
            return Ok(None);
        };
        let old = self.old_object.map(|old| serde_json::from_str(old.get())).transpose()?;
        Ok(Some(Write { old, new: serde_json::from_str(new.get())? }))
    }
}

/// By default: allowed, unchanged.
#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) patch: Vec<Value>,
    pub(super) warnings: Vec<String>,
    pub(super) denial: Option<String>,
}

impl Answer {
    pub(super) fn warning(text: String) -> Self {
        Self { warnings: vec![text], ..Self::default() }
    }

    pub(super) fn decision(&self) -> &'static str {
        match self {
            Self { denial: Some(_), .. } => "denied",
            _ if !self.patch.is_empty() => "patched",
            _ if !self.warnings.is_empty() => "warned",
            _ => "allowed",
        }
    }

    pub(super) fn into_review(self, request: &Request) -> Value {
        let mut response = json!({"uid": request.uid, "allowed": self.denial.is_none()});
        if let Some(message) = self.denial {
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        if !self.patch.is_empty() {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = BASE64_STANDARD.encode(Value::from(self.patch).to_string()).into();
        }
        if !self.warnings.is_empty() {
            response["warnings"] = self.warnings.into();
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
