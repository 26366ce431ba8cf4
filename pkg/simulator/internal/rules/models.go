package rules

import (
	"regexp"
	"strconv"
)

// A version is a model's generation in hundredths: 504 for gpt-5.4. It is 0 for a name of no known family.
type version int

var (
	gptName    = regexp.MustCompile(`^gpt-(\d)(?:\.(\d+))?`)
	claudeName = regexp.MustCompile(`^claude-[a-z]+-(\d)(?:-(\d\d?)\b)?`)
)

func versionOf(request node, family *regexp.Regexp) version {
	match := family.FindStringSubmatch(request.str("model"))
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2]) // 0 if there is none
	return version(major*100 + minor)
}

// gptTakes refuses what the request's GPT model lacks. The two APIs keep the effort in different places.
func gptTakes(request, effort node) error {
	v := versionOf(request, gptName)
	switch {
	case v == 0:
		return nil
	case v < 500 && effort.given():
		return unsupported(effort)
	case v < 500:
		return nil
	case v == 500 && effort.given() && !among(effort.Str, "minimal low medium high"):
		return effort.refuse("%q is not supported with this model", effort.Str)
	case v == 500 || effort.given() && effort.Str != "none":
		return open(fields{"temperature": between(1, 1), "top_p": between(1, 1), "logit_bias": unsupported})(request)
	default:
		return nil
	}
}

func gptTakesChat(request node) error {
	v, effort := versionOf(request, gptName), request.at("reasoning_effort")
	if v >= 504 && effort.given() && effort.Str != "none" && request.at("tools").given() {
		return effort.refuse("function tools with reasoning_effort are not supported for this model in /v1/chat/completions")
	}
	if v >= 500 {
		if err := open(fields{"max_tokens": unsupported, "stop": unsupported})(request); err != nil {
			return err
		}
	}
	return gptTakes(request, effort)
}

// claudeTakes refuses what the request's Claude model lacks.
func claudeTakes(request node) error {
	v, thinking, messages := versionOf(request, claudeName), request.at("thinking").at("type"), request.at("messages").items()
	if v == 0 {
		return nil
	}
	for _, message := range messages {
		if v < 500 && message.str("role") == "system" {
			return message.refuse("role 'system' is not supported on this model")
		}
	}
	switch last := messages[len(messages)-1]; {
	case v < 406 && thinking.Str == "adaptive", v >= 407 && thinking.Str == "enabled":
		return thinking.refuse("%q is not supported with this model", thinking.Str)
	case v >= 406 && last.str("role") == "assistant":
		return last.refuse("this model does not support assistant message prefill")
	case v >= 407:
		return open(fields{"temperature": between(1, 1), "top_p": between(0.99, 1), "top_k": unsupported})(request)
	case v >= 401 && request.at("temperature").given() && request.at("top_p").given():
		return request.at("top_p").refuse("temperature and top_p cannot both be specified for this model")
	default:
		return nil
	}
}
