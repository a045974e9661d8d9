//! One name for each GPU, however a driver, a cloud or a person spells it.

mod instance_type;
mod models;
mod spelling;
mod words;

pub use instance_type::InstanceType;
pub use models::{Form, Model, Switching, Vendor};
pub use spelling::{Dialect, Product, Slice};
