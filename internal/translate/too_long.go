package translate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Where OpenAI, vLLM, llama.cpp, Gemini, OpenRouter, Mistral, xAI and Moonshot give their figures.
var (
	contextFigure = figureIn(`(?:context (?:length|size|window)|prompt length|limit:?|tokens allowed)(?: is| of)? \(?N`, `N maximum context`)
	sizeFigure    = figureIn(`total of (?:at least )?N`, `(?:resulted in|requested(?::| about)?|request has|contains|request|token count) \(?N`)
	capFigure     = figureIn(`N (?:in the completion|in the output|output tokens)`, `tokens' is too large: N`)
	inputFigure   = figureIn(`N input tokens`)
)

// A figure is the ways in which errors word a number, the surest first.
type figure []*regexp.Regexp

// figureIn takes patterns in which N stands for the number.
func figureIn(patterns ...string) (f figure) {
	for _, pattern := range patterns {
		f = append(f, regexp.MustCompile(strings.Replace(pattern, "N", `\b(\d{1,12})\b`, 1)))
	}
	return f
}

// find returns 0 if the message does not give the figure.
func (f figure) find(message string) int64 {
	for _, wording := range f {
		if match := wording.FindStringSubmatch(message); match != nil {
			number, _ := strconv.ParseInt(match[1], 10, 64) // twelve digits always fit
			return number
		}
	}
	return 0
}

// promptTooLong rewords an error as Anthropic would. Claude Code reads the figures to see how much must go,
// and tries a lower cap first if it is told that the cap is a part of the trouble.
func promptTooLong(message string) string {
	const words = "prompt is too long"
	if strings.Contains(message, words) {
		return message
	}
	limit, size, outputCap := contextFigure.find(message), sizeFigure.find(message), capFigure.find(message)
	if input := inputFigure.find(message); input > 0 {
		size = input + outputCap
	}
	if limit == 0 || size <= limit { // figures that do not add up would mislead
		return words + ": " + message
	}
	reworded := fmt.Sprintf("%s: %d tokens > %d maximum", words, size, limit)
	if outputCap > 0 && outputCap < size {
		reworded += fmt.Sprintf("; input length and `max_tokens` exceed context limit: %d + %d > %d", size-outputCap, outputCap, limit)
	}
	return reworded
}
