//! Stands in for `wasm-bindgen-cli`, which takes minutes to install.

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, out_dir] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: varco-bindgen WASM OUT_DIR".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen.input_path(wasm).web(true)?.typescript(true).omit_default_module_path(true);
    Ok(bindgen.generate(out_dir)?)
}
