//! `nvidia-smi -q`.

use std::collections::BTreeMap;

use super::outline::{Entry, entries};

/// The whole report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// The driver's version.
    pub driver_version: Option<String>,
    /// Each GPU that it describes.
    pub gpus: Vec<GpuStatus>,
}

/// A GPU's part in the NVLink fabric. The values are as printed, `N/A` included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fabric {
    /// `Completed`, `In Progress`, `Not Started` or `N/A`.
    pub state: String,
    /// `Success`, an error, or `N/A`.
    pub status: String,
    /// `Healthy`, `Unhealthy`, `Limited Capacity` or `N/A`.
    pub health: String,
}

/// One GPU. What the report does not give is `None`, or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuStatus {
    /// Its PCI address.
    pub bus_id: Option<String>,
    /// Its UUID.
    pub uuid: Option<String>,
    /// Its name.
    pub product: Option<String>,
    /// Its part in the fabric.
    pub fabric: Option<Fabric>,
    /// Uncorrectable memory errors since the driver was loaded.
    pub uncorrectable_errors: Option<u64>,
    /// Uncorrectable errors in its on-chip memory, over its life.
    pub lifetime_sram_errors: Option<u64>,
    /// Rows remapped because of uncorrectable errors.
    pub rows_remapped: Option<u64>,
    /// Whether a remapping waits for a reset.
    pub remap_pending: bool,
    /// Whether a remapping has failed.
    pub remap_failed: bool,
    /// The lines that say that its memory is beyond repair.
    pub worn_out: Vec<String>,
    /// The lines that ask for a reset or a reboot.
    pub recovery: Vec<String>,
    /// The reasons for which its clocks are lowered.
    pub slowdowns: Vec<String>,
    /// Its temperature.
    pub temperature_c: Option<u64>,
}

/// Reads a report, or an excerpt of one.
pub fn query(output: &str) -> Query {
    let mut report = Query::default();
    let mut current = GpuStatus::default();
    for entry in entries(output) {
        match (&entry.path[..], bus_id(&entry)) {
            (_, Some(bus_id)) => {
                let next = GpuStatus { bus_id: Some(bus_id.to_owned()), ..GpuStatus::default() };
                report.gpus.push(std::mem::replace(&mut current, next));
            }
            // From driver 610 on, a notice of deprecation follows the number.
            (["Driver Version" | "KMD Version"], _) => {
                report.driver_version = entry.value.split(' ').next().map(str::to_owned);
            }
            _ => current.take_in(&entry),
        }
    }
    report.gpus.push(current);
    report.gpus.retain(|gpu| *gpu != GpuStatus::default());
    report
}

fn bus_id<'a>(entry: &Entry<'a>) -> Option<&'a str> {
    let address = entry.path.last()?.strip_prefix("GPU ").filter(|_| entry.value.is_empty())?;
    (address.contains(':') && address.chars().all(|c| c.is_ascii_hexdigit() || ":.".contains(c))).then_some(address)
}

impl GpuStatus {
    fn take_in(&mut self, Entry { path, value }: &Entry) {
        let text = || (*value).to_owned();
        let number = || value.split(' ').next()?.parse::<u64>().ok();
        let add = |sum: &mut Option<u64>| *sum = number().map(|more| more.saturating_add(sum.unwrap_or(0))).or(*sum);
        let line = || format!("{}: {value}", path.last().unwrap_or(&""));
        let yes = *value == "Yes";
        match path[..] {
            [.., "Product Name"] => self.product = Some(text()),
            [.., "GPU UUID"] => self.uuid = Some(text()),
            [.., "Fabric", "State"] => self.fabric.get_or_insert_default().state = text(),
            [.., "Fabric", "Status"] => self.fabric.get_or_insert_default().status = text(),
            [.., "Fabric", "Health", "Summary"] => self.fabric.get_or_insert_default().health = text(),
            [.., "ECC Errors", "Volatile", key] if key.contains("Uncorrectable") => add(&mut self.uncorrectable_errors),
            [.., "ECC Errors", "Volatile", "Double Bit", "Total"] => add(&mut self.uncorrectable_errors),
            [.., "ECC Errors", "Aggregate", key] if key.starts_with("SRAM Uncorrectable") => {
                add(&mut self.lifetime_sram_errors);
            }
            [.., "Remapped Rows", "Uncorrectable Error"] => self.rows_remapped = number(),
            [.., "Remapped Rows", "Pending"] => self.remap_pending = yes,
            [.., "Remapped Rows", "Remapping Failure Occurred"] => self.remap_failed = yes,
            [.., "SRAM Threshold Exceeded" | "Unrepairable Memory"] if yes => self.worn_out.push(line()),
            [.., "GPU Recovery Action"] if !["None", "N/A", ""].contains(value) && !value.contains("Insufficient") => {
                self.recovery.push(line());
            }
            [
                ..,
                "Reset Required"
                | "Drain and Reset Recommended"
                | "Channel Repair Pending"
                | "TPC Repair Pending"
                | "Pending Page Blacklist",
            ] if yes => {
                self.recovery.push(line());
            }
            [.., "GPU Current Temp"] if number().is_some() => self.temperature_c = number(),
            [.., key] if key.ends_with("Slowdown") && *value == "Active" => self.slowdowns.push(key.to_owned()),
            _ => {}
        }
        if value.contains("GPU requires reset") && self.recovery.is_empty() {
            self.recovery.push(line());
        }
    }

    /// Whether the GPU has joined the fabric.
    pub fn fabric_is_up(&self) -> bool {
        self.fabric.as_ref().is_some_and(|fabric| {
            fabric.state == "Completed" && fabric.status == "Success" && fabric.health != "Unhealthy"
        })
    }

    /// The numbers worth keeping in a node's record.
    pub fn measurements(&self) -> BTreeMap<String, u64> {
        [
            ("temperatureC", self.temperature_c),
            ("uncorrectableErrors", self.uncorrectable_errors),
            ("rowsRemapped", self.rows_remapped),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?)))
        .collect()
    }
}
