//! How many devices a limit asks for.
//!
//! Kubernetes accepts a quantity of any size, and then reads it into 64 bits. So `10E` is no GPU to the scheduler and the
//! kubelet, and 2^64 + 8 is eight. Only an amount that everyone reads alike counts here.

use serde_json::Value;

use super::quantity::Quantity;

const MAX_DEVICES: i64 = 1_000_000;
/// Kubernetes also reads it in thousandths, and those must fit 63 bits.
const MAX_MEMORY: i64 = 1_000_000_000_000_000;

/// A limit that is no count. The message continues "..., which".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum NotACount {
    #[error("is not a whole number up to 1,000,000")]
    OfDevices,
    #[error("is not a whole number up to 10^15")]
    OfMemory,
}

/// Reads the limit on an extended resource. One that is absent is zero.
pub fn device_count(resource: &str, limit: &Value) -> Result<i64, NotACount> {
    if limit.is_null() {
        return Ok(0);
    }
    count_of(resource, Quantity::from_json(limit))
}

/// `amount` is `None` for a limit that is no quantity.
pub fn count_of(resource: &str, amount: Option<Quantity>) -> Result<i64, NotACount> {
    let name = resource.rsplit('/').next().unwrap_or(resource);
    let (most, error) = if name.to_ascii_lowercase().contains("mem") {
        (MAX_MEMORY, NotACount::OfMemory)
    } else {
        (MAX_DEVICES, NotACount::OfDevices)
    };
    match amount.and_then(Quantity::as_integer) {
        Some(count) if (0..=most).contains(&count) => Ok(count),
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_small_whole_number_is_a_count() {
        for (limit, count) in [
            (json!(null), 0),
            (json!(2), 2),
            (json!("+01"), 1),
            (json!("2000m"), 2),
            (json!("1M"), MAX_DEVICES),
        ] {
            assert_eq!(device_count("nvidia.com/gpu", &limit), Ok(count), "{limit}");
        }
        for limit in [
            "10E",
            "18446744073709551624",
            "1000001",
            "500m",
            "-1",
            "1e99999",
            "one",
            &"9".repeat(134),
        ] {
            assert_eq!(
                device_count("nvidia.com/gpu", &limit.into()),
                Err(NotACount::OfDevices),
                "{limit}"
            );
        }
    }

    #[test]
    fn memory_may_be_counted_in_bytes() {
        assert_eq!(device_count("koordinator.sh/gpu-memory", &"80Gi".into()), Ok(80 << 30));
        assert_eq!(
            device_count("iluvatar.ai/MR.vMem", &"10P".into()),
            Err(NotACount::OfMemory)
        );
        assert_eq!(device_count("mem.example/gpu", &"2M".into()), Err(NotACount::OfDevices));
    }
}
