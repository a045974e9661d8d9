//! Turns the rows of known errors into JSON. Reading them as YAML would double the time of a check before a job.

use std::{env, error::Error, fs, path::PathBuf};

const ROWS: &str = "data/errors";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ROWS}");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo has not set OUT_DIR")?);
    for file in fs::read_dir(ROWS)? {
        let file = file?;
        let path = file.path();
        if path.extension().is_some_and(|extension| extension == "yaml") {
            let rows: serde_json::Value = serde_saphyr::from_str(&fs::read_to_string(&path)?)
                .map_err(|error| format!("{}: {error}", path.display()))?;
            fs::write(out.join(file.file_name()).with_extension("json"), rows.to_string())?;
        }
    }
    Ok(())
}
