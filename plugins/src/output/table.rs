//! Columns as kubectl prints them.

/// A table's cell for what is not known.
pub(crate) fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "?".to_owned(), |value| value.to_string())
}

/// A heading, and how to fill its cell.
pub(crate) type Column<'a, Row> = (&'a str, &'a dyn Fn(&Row) -> String);

/// The heading line, then a line for each row. A column that is empty in every row is left out.
pub(crate) fn table<Row>(rows: &[Row], columns: &[Column<Row>]) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len() + 1];
    for (heading, cell) in columns {
        let mut cells: Vec<String> = rows.iter().map(cell).collect();
        if cells.iter().all(String::is_empty) {
            continue;
        }
        cells.insert(0, (*heading).to_owned());
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0) + 3;
        for (line, cell) in lines.iter_mut().zip(&cells) {
            // An empty cell would shift the fields for awk.
            let cell = if cell.is_empty() { "-" } else { cell };
            line.push_str(cell);
            line.extend(std::iter::repeat_n(' ', width - cell.chars().count()));
        }
    }
    lines
}
