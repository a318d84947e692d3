"""Lark's Earley parser, shown only the rules that a sentence's words can use. With all, it is many times slower."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice, product
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken
from lark.common import ParserConf
from lark.lexer import Lexer, LexerThread
from lark.parse_tree_builder import ParseTreeBuilder
from lark.parsers.earley import Parser


class _Given(Lexer):
    """The tokens are made beforehand."""

    def lex(self, tokens: Any, state: Any = None) -> Iterator[Token]:
        return iter(tokens)


class Earley:
    def __init__(self, grammar: str) -> None:
        lark = Lark(grammar, parser=None, lexer="basic", maybe_placeholders=False)
        self.terminals = {terminal.pattern.value: terminal.name for terminal in lark.terminals}  # by quoted word
        self._parser = _parser_for(lark)
        self._words = {symbol.name for symbol in self._parser.TERMINALS}
        self._rules = defaultdict(list)  # by one of their words, so that most need no look at all
        for rule in lark.rules:
            words = [symbol.name for symbol in rule.expansion if symbol.is_term]
            self._rules[max(words, key=len, default="")].append((rule, {symbol.name for symbol in rule.expansion}))

    def trees(self, tokens: Sequence[Token], most: int) -> list[Tree]:
        """Up to so many, or none."""
        try:
            return list(islice(_each_tree(self._forest(tokens, {token.type for token in tokens}), most), most))
        except UnexpectedInput:
            return []

    def obstacle(self, tokens: Sequence[Token]) -> int | None:
        """The `start_pos` of the first token that no sentence goes on with. None if the sentence only ends too soon."""
        try:
            self._forest(tokens, set(self._words))
        except UnexpectedInput as error:
            return error.token.start_pos if isinstance(error, UnexpectedToken) else None
        return None

    def _forest(self, tokens: Any, words: set[str]) -> Tree:
        parser = copy(self._parser)
        parser.predictions = self._usable(words)
        return parser.parse(LexerThread(_Given(), tokens), "start")

    def _usable(self, symbols: set[str]) -> dict[Any, list[Any]]:
        """By the symbol that they make: those whose every part is a word of the sentence, or can be made of such."""
        usable = defaultdict(list)
        absent = self._words - symbols
        waiting = [each for word in ["", *sorted(symbols)] for each in self._rules[word] if each[1].isdisjoint(absent)]
        while found := [rule for rule, needs in waiting if needs <= symbols]:
            waiting = [(rule, needs) for rule, needs in waiting if not needs <= symbols]
            for rule in found:
                usable[rule.origin].append(rule)
                symbols.add(rule.origin.name)
        return usable


def _parser_for(lark: Lark) -> Any:
    """It starts with no rules, since Lark would analyse them all. That takes longer than reading the grammar."""
    callbacks = ParseTreeBuilder(lark.rules, Tree, ambiguous=True).create_callback()
    no_rules = ParserConf([], callbacks, start=[])
    parser = Parser(lark.lexer_conf, no_rules, lambda term, token: term.name == token.type, resolve_ambiguity=False)
    symbols = {symbol for rule in lark.rules for symbol in rule.expansion}
    parser.TERMINALS = {symbol for symbol in symbols if symbol.is_term}
    parser.NON_TERMINALS = symbols - parser.TERMINALS
    return parser


def _each_tree(node: Tree | Token, most: int) -> Iterator[Any]:
    """Lazily, since a forest may hold very many."""
    if not isinstance(node, Tree):
        yield node
    elif node.data == "_ambig":
        for option in node.children:
            yield from _each_tree(option, most)
    else:
        options = [list(dict.fromkeys(islice(_each_tree(child, most), most))) for child in node.children]
        yield from (Tree(node.data, list(children)) for children in product(*options))
