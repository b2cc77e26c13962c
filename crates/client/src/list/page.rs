//! Reads the items of one page as they arrive. serde_json parses each value; only the punctuation between the page's
//! own fields and items is read here.

use std::{
    io,
    pin::Pin,
    sync::{Mutex, PoisonError},
};

use futures::{AsyncBufRead, AsyncReadExt, io::copy_buf};
use kube::core::ListMeta;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

/// etcd stores 1.5 MiB for an object, which can take several times that as JSON.
const MAX_OBJECT_BYTES: usize = 32 << 20;
const READ_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Start,
    AmongFields,
    AmongItems,
    End,
}

pub(super) struct Page {
    /// The lock is never taken. It makes a list `Sync`, which a body is not.
    body: Mutex<Pin<Box<dyn AsyncBufRead + Send>>>,
    buffer: Vec<u8>,
    /// How much of the buffer has been used.
    used: usize,
    position: Position,
    /// Known at the end, since it may come after the items.
    pub(super) metadata: ListMeta,
}

fn malformed(message: &'static str) -> kube::Error {
    kube::Error::ReadEvents(io::Error::new(io::ErrorKind::InvalidData, message))
}

impl Page {
    pub(super) fn new(body: impl AsyncBufRead + Send + 'static) -> Self {
        Self {
            body: Mutex::new(Box::pin(body)),
            buffer: Vec::new(),
            used: 0,
            position: Position::Start,
            metadata: ListMeta::default(),
        }
    }

    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> kube::Result<Option<T>> {
        while self.position != Position::End {
            match (self.position, self.peek().await?) {
                (Position::Start, b'{') | (Position::AmongFields, b',') | (Position::AmongItems, b']') => {
                    self.step_to(Position::AmongFields);
                }
                (Position::AmongFields, b'}') => self.step_to(Position::End),
                (Position::AmongFields, b'"') => self.field().await?,
                (Position::AmongItems, b',') => self.step_to(Position::AmongItems),
                (Position::AmongItems, b'{') => {
                    // As text first, so that an object that has only half arrived is not built in vain.
                    let object: Box<RawValue> = self.value().await?;
                    return serde_json::from_str(object.get())
                        .map(Some)
                        .map_err(kube::Error::SerdeError);
                }
                _ => return Err(malformed("the answer is not a list")),
            }
        }
        // Only a body that was read to its end leaves its connection for the next request.
        self.read_more().await?;
        Ok(None)
    }

    fn step_to(&mut self, position: Position) {
        self.used += 1;
        self.position = position;
    }

    async fn field(&mut self) -> kube::Result<()> {
        let key: String = self.value().await?;
        if self.peek().await? != b':' {
            return Err(malformed("the answer is not a list"));
        }
        self.used += 1;
        match (key.as_str(), self.peek().await?) {
            ("items", b'[') => self.step_to(Position::AmongItems),
            ("metadata", _) => self.metadata = self.value().await?,
            _ => drop(self.value::<IgnoredAny>().await?),
        }
        Ok(())
    }

    /// The next byte that is not white space.
    async fn peek(&mut self) -> kube::Result<u8> {
        loop {
            match self.buffer.get(self.used) {
                Some(byte) if byte.is_ascii_whitespace() => self.used += 1,
                Some(byte) => return Ok(*byte),
                None => self.expect_more().await?,
            }
        }
    }

    async fn value<T: DeserializeOwned>(&mut self) -> kube::Result<T> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(&self.buffer[self.used..]).into_iter();
            match values.next() {
                Some(Ok(value)) => {
                    self.used += values.byte_offset();
                    return Ok(value);
                }
                Some(Err(error)) if !error.is_eof() => return Err(kube::Error::SerdeError(error)),
                Some(Err(_)) | None => {}
            }
            self.expect_more().await?;
        }
    }

    async fn expect_more(&mut self) -> kube::Result<()> {
        match self.read_more().await? {
            0 => Err(malformed("the list was cut short")),
            _ => Ok(()),
        }
    }

    /// At least doubles what is waiting, so that parsing a large value again and again stays linear.
    async fn read_more(&mut self) -> kube::Result<u64> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        if self.buffer.len() >= MAX_OBJECT_BYTES {
            return Err(malformed("an object in the list is larger than the limit of 32 MiB"));
        }
        let wanted = self.buffer.len().max(READ_BYTES) as u64;
        let body = self.body.get_mut().unwrap_or_else(PoisonError::into_inner);
        // `read_to_end` would fill the buffer's spare room with zeros anew after each wait for the network.
        copy_buf(body.take(wanted), &mut self.buffer)
            .await
            .map_err(kube::Error::ReadEvents)
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, io::Cursor};
    use proptest::{collection::vec, prelude::*};
    use serde_json::{Value, json};

    use super::*;

    /// The items, the token of the next page, and the most that the buffer held.
    fn read(text: &str) -> kube::Result<(Vec<Value>, Option<String>, usize)> {
        let mut page = Page::new(Cursor::new(text.to_owned()));
        let (mut items, mut most) = (Vec::new(), 0);
        while let Some(item) = page.next().now_or_never().unwrap()? {
            items.push(item);
            most = page.buffer.len().max(most);
        }
        Ok((items, page.metadata.continue_, most))
    }

    #[test]
    fn a_page_of_large_objects_is_never_held_whole() {
        let page = json!({"items": vec![json!({"a": "a".repeat(200_000)}); 20]});
        let (items, _, most) = read(&page.to_string()).unwrap();
        assert!(items.len() == 20 && most <= 400_100, "{most}");
    }

    #[test]
    fn a_list_that_is_cut_short_is_an_error_and_an_empty_one_is_not() {
        let whole = r#"{"kind": "List", "metadata": {"continue": "a"}, "items": [{"a": "]}"}, {}]}"#;
        assert_eq!(read(whole).unwrap().0, [json!({"a": "]}"}), json!({})]);
        assert!((0..whole.len()).all(|end| read(&whole[..end]).is_err()));
        assert!(
            [r#"{"items": null}"#, r#"{"items": []}"#]
                .iter()
                .all(|text| read(text).unwrap().0.is_empty())
        );
    }

    proptest! {
        #[test]
        fn items_survive_wherever_a_read_ends(texts in vec(r#"[\]\[{}",:\\é ]{0,9}"#, 0..5), short_by in 0..300_usize) {
            let items: Vec<_> = texts.iter().map(|text| json!({text: [text, 1, null]})).collect();
            let page = json!({"a": " ".repeat(READ_BYTES - short_by), "items": items, "metadata": {"continue": "next"}});
            let (read, token, _) = read(&format!("{page:#}")).unwrap();
            prop_assert_eq!((read, token), (items, Some("next".into())));
        }
    }
}
