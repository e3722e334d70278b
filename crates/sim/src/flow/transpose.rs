//! Reads a sparse matrix that is stored by column, row after row.

/// Entries that are put in order at a time, roughly: few enough to stay in cache.
const BLOCK: usize = 1 << 14;

/// Shows `visit` each row that has entries, in ascending order, with their columns and values.
///
/// Each of `columns` is its number and its entries, which ascend by the row that `read` gives.
pub(super) fn rows<T>(
    mut columns: Vec<(u32, &[T])>,
    read: impl Fn(&T) -> (u32, f32),
    mut visit: impl FnMut(u32, &[u32], &[f32]),
) {
    let (mut ends, mut numbers, mut values) = (Vec::<u32>::new(), Vec::new(), Vec::new());
    let row = |entry: &T| read(entry).0 as usize;
    loop {
        columns.retain(|(_, entries)| !entries.is_empty());
        let Some(first) = columns.iter().map(|(_, entries)| row(&entries[0])).min() else { return };
        let height = (BLOCK / columns.len()).max(BLOCK.isqrt());
        let in_block = |entry: &&T| row(entry) < first + height;
        ends.clear();
        ends.resize(height, 0);
        for entry in columns.iter().flat_map(|(_, entries)| entries.iter().take_while(in_block)) {
            ends[row(entry) - first] += 1;
        }
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end, total);
        }
        numbers.resize(total as usize, 0);
        values.resize(total as usize, 0.0);
        for (number, entries) in &mut columns {
            while let Some(entry) = entries.first().filter(in_block) {
                let end = &mut ends[row(entry) - first];
                (numbers[*end as usize], values[*end as usize]) = (*number, read(entry).1);
                *end += 1;
                *entries = &entries[1..];
            }
        }
        let mut start = 0;
        for (row, &end) in (first as u32..).zip(&ends) {
            let own = std::mem::replace(&mut start, end as usize)..end as usize;
            if !own.is_empty() {
                visit(row, &numbers[own.clone()], &values[own]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_comes_once_by_row_and_then_column_across_blocks() {
        let multiples = |step: u32| -> Vec<_> {
            (step..100_000).step_by(step as usize).map(|row| (row, (row + step) as f32)).collect()
        };
        let stored = [3, 5, 40_001, 200_000].map(|step| (step, multiples(step)));
        let mut expected: Vec<_> = (stored.iter())
            .flat_map(|(step, entries)| entries.iter().map(|&(row, value)| (row, *step, value)))
            .collect();
        expected.sort_by_key(|&(row, column, _)| (row, column));
        let mut seen = Vec::new();
        let columns = stored.iter().map(|(step, entries)| (*step, &entries[..])).collect();
        rows(
            columns,
            |&entry| entry,
            |row, columns, values| {
                seen.extend(
                    columns.iter().zip(values).map(|(&column, &value)| (row, column, value)),
                );
            },
        );
        assert_eq!(seen, expected);
    }
}
