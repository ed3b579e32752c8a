"""Series in torch, and the interfaces that plugins implement."""
