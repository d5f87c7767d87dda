//! Writes MessagePack, which Redis's Lua decodes in one native call.

use rmp::encode;

const IN_MEMORY: &str = "writing to a vector cannot fail";

pub(super) struct Pack(pub Vec<u8>);

impl Pack {
    /// Its items must follow.
    pub fn array(&mut self, length: usize) {
        encode::write_array_len(&mut self.0, length as u32).expect(IN_MEMORY);
    }

    pub fn numbers(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            encode::write_uint(&mut self.0, number).expect(IN_MEMORY);
        }
    }

    pub fn flag(&mut self, flag: bool) {
        encode::write_bool(&mut self.0, flag).expect(IN_MEMORY);
    }
}
