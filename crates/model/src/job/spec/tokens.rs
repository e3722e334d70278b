//! `job.tokens`, such as `15T`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

/// A number of tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tokens(pub u64);

impl Tokens {
    const SUFFIXES: [(char, f64); 5] =
        [('T', 1e12), ('B', 1e9), ('G', 1e9), ('M', 1e6), ('K', 1e3)];
}

impl FromStr for Tokens {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let upper = text.trim().to_ascii_uppercase();
        let scaled = (Self::SUFFIXES.iter())
            .find_map(|&(suffix, scale)| Some((upper.strip_suffix(suffix)?, scale)));
        let (number, scale) = scaled.unwrap_or((&upper, 1.0));
        let count = number.trim().parse::<f64>().map(|number| (number * scale).round());
        let count = count.ok().filter(|count| (1.0..=1e18).contains(count));
        count.map(|count| Self(count as u64)).ok_or_else(|| {
            format!("`{text}` is not a number of tokens: write it like \"15T\" or \"300B\"")
        })
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.0 as f64;
        match Self::SUFFIXES.iter().find(|(_, scale)| count >= *scale) {
            Some((suffix, scale)) => write!(f, "{}{suffix}", count / scale),
            None => write!(f, "{count}"),
        }
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::units::written(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_take_the_usual_suffixes() {
        assert_eq!("15T".parse(), Ok(Tokens(15_000_000_000_000)));
        assert_eq!("1.5 b".parse(), Ok(Tokens(1_500_000_000)));
        for bad in ["0", "-1T", "nan", "1e30", "15TB"] {
            assert!(bad.parse::<Tokens>().is_err(), "{bad}");
        }
    }
}
