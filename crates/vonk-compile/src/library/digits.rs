//! The decimal digits of a finite float that is not negative, laid out as Python does.

use std::fmt::Write;
use std::iter::repeat_n;

/// Significant digits without trailing zeros, and the power of ten of the first.
pub struct Digits {
    digits: String,
    exponent: i32,
}

impl Digits {
    /// The fewest digits that read back as `number`.
    pub fn shortest(number: f64) -> Option<Self> {
        Self::parse(zmij::Buffer::new().format_finite(number))
    }

    pub fn rounded(number: f64, count: usize) -> Option<Self> {
        Self::parse(&format!("{number:.*e}", count.saturating_sub(1)))
    }

    fn parse(written: &str) -> Option<Self> {
        let (mantissa, exponent) = written.split_once('e').unwrap_or((written, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let zeros = all.len() - all.trim_start_matches('0').len();
        let exponent = exponent.parse::<i32>().ok()? + whole.len() as i32 - 1 - zeros as i32;
        Some(match all.trim_matches('0') {
            "" => Self { digits: "0".into(), exponent: 0 },
            digits => Self { digits: digits.into(), exponent },
        })
    }

    /// With a point where it falls, or with an exponent if that is `limit` or more, or under -4.
    pub fn general(&self, text: &mut String, limit: usize, keeps_point: bool) {
        if !(-4..limit as i32).contains(&self.exponent) {
            return self.scientific(text, self.digits.len() - 1);
        }
        let Ok(last_whole) = usize::try_from(self.exponent) else {
            text.push_str("0.");
            text.extend(repeat_n('0', (-self.exponent - 1) as usize));
            return text.push_str(&self.digits);
        };
        let (whole, fraction) = self.digits.split_at(self.digits.len().min(last_whole + 1));
        text.push_str(whole);
        text.extend(repeat_n('0', last_whole + 1 - whole.len()));
        match fraction {
            "" if keeps_point => text.push_str(".0"),
            "" => {}
            _ => text.extend([".", fraction]),
        }
    }

    pub fn scientific(&self, text: &mut String, decimals: usize) {
        let (first, rest) = self.digits.split_at(1);
        let point = if decimals == 0 { "" } else { "." };
        _ = write!(text, "{first}{point}{rest:0<decimals$}e{:+03}", self.exponent);
    }
}
