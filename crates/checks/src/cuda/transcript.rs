//! Splits the output of `probe.sh` into the commands that it ran.

/// One command's share of the output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Section<'a> {
    /// What follows `begin`: the command's name, then its device if it has one.
    pub(super) title: &'a str,
    pub(super) output: &'a str,
    /// `None` if the output stops before the command ended.
    pub(super) exit_status: Option<u8>,
}

const BEGIN: &str = "==> gpugate begin ";
const END: &str = "\n==> gpugate end ";

pub(super) fn sections(log: &str) -> Vec<Section<'_>> {
    log.split(BEGIN).skip(1).filter_map(section).collect()
}

fn section(text: &str) -> Option<Section<'_>> {
    let (title, rest) = text.split_once('\n')?;
    let (output, ending) = rest.split_once(END).unwrap_or((rest, ""));
    // Without its line end, "1" may be what is left of "124".
    let exit_status = ending.split_once('\n').and_then(|(status, _)| status.trim().parse().ok());
    Some(Section { title: title.trim(), output, exit_status })
}
