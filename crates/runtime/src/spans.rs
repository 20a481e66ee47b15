//! The spans of the feature `tracing`.

/// Opens a span that lasts to the end of the block. Its fields must be public facts, never data or keys.
#[cfg(feature = "tracing")]
#[doc(hidden)]
#[macro_export]
macro_rules! stage {
    ($name:literal $(, $field:ident = $value:expr)*) => {
        let _span = $crate::tracing::info_span!(target: "cipherblas", $name $(, $field = %$value)*).entered();
    };
}

/// Does nothing, because the feature `tracing` is off.
#[cfg(not(feature = "tracing"))]
#[doc(hidden)]
#[macro_export]
macro_rules! stage {
    ($($span:tt)*) => {};
}
