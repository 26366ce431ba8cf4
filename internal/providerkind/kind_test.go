package providerkind

import "testing"

func TestURLImpliesKind(t *testing.T) {
	for url, want := range map[string]string{
		"https://api.groq.com/openai/v1":                          "groq",
		"https://eu.api.openai.com:443/v1":                        "openai",
		"https://API.Mistral.AI./v1":                              "mistral",
		"https://shop.openai.azure.com/openai/v1":                 "azure",
		"https://generativelanguage.googleapis.com/v1beta/openai": "gemini",
		"https://proxy.example.com/api.groq.com/openai/v1":        "generic",
		"https://api.openai.com.example.com/v1":                   "generic",
		"https://notopenrouter.ai/v1":                             "generic",
		"http://localhost:8080/v1":                                "generic",
	} {
		if got := ForURL(url).Name; got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}
