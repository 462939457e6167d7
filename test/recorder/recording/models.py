"""The models that the server plays, their list prices, and the tokens that each call is said to use."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """Input includes cache reads and writes, and output includes reasoning. None is a count that the API lacks."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int | None
    reasoning_tokens: int | None

    @property
    def uncached_tokens(self) -> int:
        return self.input_tokens - self.cache_read_tokens - (self.cache_write_tokens or 0)

    @property
    def visible_tokens(self) -> int:
        return self.output_tokens - (self.reasoning_tokens or 0)


@dataclass(frozen=True)
class Model:
    """Prices are US dollars for a million tokens."""

    response_name: str
    input: float
    output: float
    cache_read: float
    cache_write: float | None = None
    counts_reasoning: bool = True

    def usage(self, position: int) -> Usage:
        """Every count differs from the others in a scenario, so that a search of the bytes can tell them apart."""
        return Usage(
            input_tokens=3011 + 173 * position,
            output_tokens=541 + 23 * position,
            cache_read_tokens=1152 + 128 * position,
            cache_write_tokens=None if self.cache_write is None else 709 + 14 * position,
            reasoning_tokens=331 + 6 * position if self.counts_reasoning else None,
        )

    def cost(self, usage: Usage) -> float:
        return (
            usage.uncached_tokens * self.input
            + usage.cache_read_tokens * self.cache_read
            + (usage.cache_write_tokens or 0) * (self.cache_write or 0)
            + usage.output_tokens * self.output
        ) / 1e6


MODELS = {
    "gpt-5-mini": Model("gpt-5-mini-2025-08-07", 0.25, 2, 0.025),
    "gpt-4.1-mini": Model("gpt-4.1-mini-2025-04-14", 0.4, 1.6, 0.1, counts_reasoning=False),
    "claude-haiku-4-5": Model("claude-haiku-4-5-20251001", 1, 5, 0.1, 1.25, counts_reasoning=False),
    "gemini-2.5-flash": Model("gemini-2.5-flash", 0.3, 2.5, 0.03),
}
