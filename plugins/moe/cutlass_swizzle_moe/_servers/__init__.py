"""How each server finds a fused-MoE table, and when it runs the kernel that the table tunes."""

from .base import Server
from .sglang import SGLang
from .vllm import VLLM

__all__ = ["SERVERS", "Server"]

SERVERS: dict[str, type[Server]] = {server.package: server for server in (VLLM, SGLang)}
