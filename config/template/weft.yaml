# `weft serve` runs a host with the plugin in this folder. After `make`, `weft reload` swaps it in.
plugin_dir: .
plugins:
  - name: @NAME@
    max_bytes: 20
