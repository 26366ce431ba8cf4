package translate

func readChatRequest(r *requestReader, body value) {
	for _, v := range body.Get("tools").Elements {
		r.readOpenAITool(v, "")
	}
	for name, v := range body.Members {
		switch name {
		case "tools":
		case "messages":
			for _, message := range v.Elements {
				r.readChatMessage(message)
			}
		case "tool_choice":
			r.readOpenAIChoice(v)
		case "response_format":
			r.readFormat(v)
		case "stop":
			r.readStop(v)
		case "reasoning_effort":
			r.readEffort(v)
		case "reasoning": // OpenRouter's, which many clients send to any server
			r.readEffort(v.Get("effort"))
			r.thinking.visible = r.thinking.isWanted() && !v.Get("exclude").IsTrue()
		case "verbosity":
			r.verbosity = v.Text()
		case "n":
			if v.Int() > 1 {
				r.bar(v, "that API gives one answer to a call")
			}
		case "modalities":
			for _, modality := range v.Elements {
				if modality.Text() != "text" {
					r.bar(v, "that API answers only in text")
				}
			}
		default:
			r.readSetting(name, v)
		}
	}
}

func (r *requestReader) readChatMessage(message value) {
	parts := r.readOpenAIContent(message.Get("content"))
	if len(parts) > 0 && message.Get("cache_control").IsSet() {
		parts[len(parts)-1].cacheMark = r.readCacheMark(message)
	}
	switch {
	case message.Get("role").Text() == "tool":
		r.addResult(message.Get("tool_call_id").Text(), result{parts: parts})
		return
	case message.Get("role").Text() == "function" || message.Get("function_call").IsSet():
		r.bar(message.Get("function_call").Or(message), `"function_call" has been replaced by "tool_calls"`)
		return
	case message.Get("audio").IsSet():
		r.bar(message.Get("audio"), reasonStored)
	}
	if !message.Get("name").IsZero() {
		r.leaveOut("messages.name")
	}
	who := r.readRole(message)
	if who != roleAssistant {
		r.sayAs(who, parts)
		return
	}
	for _, detail := range message.Get("reasoning_details").Elements {
		r.addReasoning(message.Get("reasoning_content").Text(), detail.Get("data").Text())
	}
	if refusal := message.Get("refusal").Text(); refusal != "" {
		parts = append(parts, part{text: refusal})
	}
	r.sayAs(who, parts)
	for _, v := range message.Get("tool_calls").Elements {
		c := &call{id: v.Get("id").Text(), name: r.nameIn(v), arguments: readArguments(v.Get("function").Get("arguments"))}
		if v.Type() == "custom" {
			c.arguments = arguments{freeText: new(v.Get("custom").Get("input").Text())}
		}
		r.addCall(c)
	}
}
