//! Lists of hosts as Slurm prints them: `gpu[001-004,007],login1`, or one to a line.

/// As many as the largest cluster has GPUs.
const MOST_HOSTS: usize = 1 << 20;
/// The longest name that DNS allows.
const LONGEST_NAME: usize = 253;

/// Adds the hosts of `text` to `hosts`. A number keeps the width of its range's start.
pub(super) fn expand(text: &str, hosts: &mut Vec<String>) -> Result<(), String> {
    let mut in_range = false;
    let items = text.split(|c| {
        in_range = c == '[' || (in_range && c != ']');
        !in_range && separates(c)
    });
    let mut items = items.map(str::trim).filter(|item| !item.is_empty());
    items.try_for_each(|item| expand_after("", item, hosts))
}

/// Whether `text` is more than one plain name.
pub(super) fn is_list(text: &str) -> bool {
    text.trim().contains(|c| c == '[' || separates(c))
}

fn separates(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';')
}

fn expand_after(stem: &str, text: &str, hosts: &mut Vec<String>) -> Result<(), String> {
    let Some((before, rest)) = text.split_once('[') else {
        if hosts.len() == MOST_HOSTS || stem.len() + text.len() > LONGEST_NAME {
            return Err(format!(
                "a list may have {MOST_HOSTS} hosts, and a name {LONGEST_NAME} characters"
            ));
        }
        hosts.push(format!("{stem}{text}"));
        return Ok(());
    };
    let malformed = || format!("`{text}` is not a range of hosts: write it like \"node[0-3,7]\"");
    let (ranges, after) =
        rest.split_once(']').filter(|_| stem.len() < LONGEST_NAME).ok_or_else(malformed)?;
    for range in ranges.split(',').map(str::trim) {
        let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
        let (first, last) = (first.trim(), last.trim());
        let numbers = first.parse::<u32>().ok().zip(last.parse().ok());
        let (from, to) = numbers.filter(|(from, to)| from <= to).ok_or_else(malformed)?;
        let width = first.len().min(LONGEST_NAME);
        for number in from..=to {
            expand_after(&format!("{stem}{before}{number:0width$}"), after, hosts)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_zeros_and_multiply() {
        let mut hosts = Vec::new();
        expand("gpu[08-10,7], r[1-2]n[1-2]-ib,login", &mut hosts).unwrap();
        assert_eq!(hosts.join(" "), "gpu08 gpu09 gpu10 gpu7 r1n1-ib r1n2-ib r2n1-ib r2n2-ib login");
        for bad in ["n[3-1]", "n[1", "n[]", "n[a-b]", "n[0-4000000000]", &"[1]".repeat(9999)] {
            assert!(expand(bad, &mut Vec::new()).is_err(), "{bad}");
        }
    }
}
