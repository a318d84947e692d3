"""From an instruction's tokens to GeNeVA's condition h."""

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from cimnli.baselines.bert import Tokens
from cimnli.baselines.geneva.config import Widths


class TextEncoder(nn.Module):
    def __init__(self, tokens: int, widths: Widths) -> None:
        super().__init__()
        self.sentence = nn.GRU(tokens, widths.sentence, batch_first=True, bidirectional=True)
        self.encoder = nn.Sequential(
            nn.LayerNorm(2 * widths.sentence),
            nn.Linear(2 * widths.sentence, widths.condition),
            nn.BatchNorm1d(widths.condition),
        )
        # There is one turn, so its state is always zero.
        self.turn = nn.Sequential(nn.GRUCell(widths.condition, widths.condition), nn.LayerNorm(widths.condition))

    def forward(self, tokens: Tokens) -> Tensor:
        """[B, condition]."""
        lengths = tokens.present.sum(1).cpu()
        _, ends = self.sentence(pack_padded_sequence(tokens.features, lengths, batch_first=True, enforce_sorted=False))
        return self.turn(self.encoder(ends.transpose(0, 1).flatten(1)))
