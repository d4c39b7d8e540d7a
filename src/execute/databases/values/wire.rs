//! Values as a tag and big-endian bytes, for temporary files and for the JVM. `Values.java` has the same tags.

use std::io::{self, Read};

use super::value::Value;

pub fn write(value: Value<'_>, out: &mut Vec<u8>) {
    let mut put = |tag: u8, head: &[u8], body: &[u8]| {
        out.push(tag);
        out.extend(head);
        out.extend(body);
    };
    let length = |length: usize| (length as u32).to_be_bytes();
    match value {
        Value::Null => put(0, &[], &[]),
        Value::Boolean(value) => put(1, &[value.into()], &[]),
        Value::Integer(number) => put(2, &number.to_be_bytes(), &[]),
        Value::Float(number) => put(3, &number.to_be_bytes(), &[]),
        Value::Double(number) => put(4, &number.to_be_bytes(), &[]),
        Value::Decimal(digits, scale) => put(5, &digits.to_be_bytes(), &[scale]),
        Value::Date(days) => put(6, &days.to_be_bytes(), &[]),
        Value::Timestamp(micros) => put(7, &micros.to_be_bytes(), &[]),
        Value::Instant(micros) => put(8, &micros.to_be_bytes(), &[]),
        Value::Text(text) => put(9, &length(text.len()), text.as_bytes()),
        Value::Spelled(text) => put(10, &length(text.len()), text.as_bytes()),
        Value::Bytes(bytes) => put(11, &length(bytes.len()), bytes),
        Value::List(cells, start, end) => {
            put(12, &length(end - start), &[]);
            (start..end).for_each(|index| write(cells.get(index), out));
        }
    }
}

/// Reads any value but a list. Text and bytes are kept in `buffer`.
pub fn read<'a>(input: &mut impl Read, buffer: &'a mut Vec<u8>) -> io::Result<Value<'a>> {
    Ok(match fixed(input)? {
        [0] => Value::Null,
        [1] => Value::Boolean(fixed(input)? != [0]),
        [2] => Value::Integer(i64::from_be_bytes(fixed(input)?)),
        [3] => Value::Float(f32::from_be_bytes(fixed(input)?)),
        [4] => Value::Double(f64::from_be_bytes(fixed(input)?)),
        [5] => Value::Decimal(i128::from_be_bytes(fixed(input)?), u8::from_be_bytes(fixed(input)?)),
        [6] => Value::Date(i32::from_be_bytes(fixed(input)?)),
        [7] => Value::Timestamp(i64::from_be_bytes(fixed(input)?)),
        [8] => Value::Instant(i64::from_be_bytes(fixed(input)?)),
        [tag @ 9..=11] => {
            buffer.resize(u32::from_be_bytes(fixed(input)?) as usize, 0);
            input.read_exact(buffer)?;
            match tag {
                9 => Value::Text(str::from_utf8(buffer).map_err(io::Error::other)?),
                10 => Value::Spelled(str::from_utf8(buffer).map_err(io::Error::other)?),
                _ => Value::Bytes(buffer),
            }
        }
        _ => return Err(io::ErrorKind::InvalidData.into()),
    })
}

fn fixed<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}
