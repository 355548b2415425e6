"""Which submodule each op belongs to, and which ops give the submodules' outputs."""

from dataclasses import replace

import torch
from torch import fx

from dtc._torch import export
from dtc._torch.sites import Site, site_in_text


class Scopes:
    def __init__(self, module: torch.nn.Module) -> None:
        # Within a loop or branch, export knows a module only by its id.
        self.by_id = {str(id(each)): name for name, each in module.named_modules()}

    def _modules_of(self, node: fx.Node) -> list[str]:
        """Outermost first."""
        names = (
            export.own_name(path) or self.by_id.get(key.partition("@")[0])
            for key, (path, _) in node.meta.get("nn_module_stack", {}).items()
        )
        return [name for name in names if name]

    def site_of(self, node: fx.Node, outer: Site, parameter: str | None) -> Site:
        """`outer` is the site of the loop or branch around the op, and `parameter` one it uses."""
        site = site_in_text(node.meta.get("stack_trace") or "")
        scope = next(reversed(self._modules_of(node)), outer.scope)
        # The root has no name, and a pipeline needs layers to cut between.
        if parameter and not scope and isinstance(node.target, torch._ops.OpOverload):
            scope = parameter.rpartition(".")[0] or parameter
        return replace(site if site.file else outer, scope=scope)

    def outputs(self, graph: fx.Graph) -> dict[fx.Node, list[str]]:
        """A submodule's output is the last tensor that leaves it, on its last call."""
        last: dict[str, fx.Node] = {}
        modules = {node: self._modules_of(node) for node in graph.nodes}
        for node, names in modules.items():
            fake = node.meta.get("val")
            if isinstance(fake, torch.Tensor) and fake.is_floating_point():
                for name in reversed(names):
                    if any(name not in modules[user] for user in node.users):
                        last[name] = node
        outputs: dict[fx.Node, list[str]] = {}
        for name, node in last.items():
            outputs.setdefault(node, []).append(name)
        return outputs
