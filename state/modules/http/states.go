package http

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"salt/state/function"
	"salt/state/regex"
	"salt/state/value"
)

type stateArgs struct {
	Name       string        `arg:"name,required" doc:"The URL."`
	Match      *string       `arg:"match" doc:"Text that the body must have."`
	MatchType  string        `arg:"match_type" default:"string" doc:"string or pcre."`
	Status     value.Value   `arg:"status" doc:"The status that it must have."`
	StatusType string        `arg:"status_type" default:"string" doc:"string, list or pcre."`
	Wait       time.Duration `arg:"wait_for" doc:"The seconds to keep trying; 300 for wait_for_successful_query."`
	TestURL    string        `arg:"test_url" doc:"The URL that a dry run asks; without one it makes no request."`
	request
}

func planQuery(wait time.Duration) func(context.Context, *function.Env, stateArgs) (function.Plan, error) {
	return func(ctx context.Context, env *function.Env, a stateArgs) (function.Plan, error) {
		if a.Match == nil && a.Status == nil {
			return function.Refused(" Either match text (match) or a status code (status) is required."), nil
		}
		if !slices.Contains([]string{"string", "pcre"}, a.MatchType) || !slices.Contains([]string{"string", "pcre", "list"}, a.StatusType) {
			return function.Refused("match_type is string or pcre, and status_type is string, pcre or list"), nil
		}
		a.Text = true
		predicted, err := a.judge(value.NewDict())
		suffix := " (TEST MODE)"
		if env.Test && a.TestURL != "" {
			predicted, err = a.attempt(ctx, env, a.TestURL)
			suffix = " (TEST MODE, TEST URL WAS: " + a.TestURL + ")"
		}
		return function.Pending(predicted.Comment+suffix, nil, func(ctx context.Context) (outcome function.Outcome, err error) {
			err = repeat(ctx, cmp.Or(a.Wait, wait), a.Interval, func() (bool, error) {
				outcome, err = a.attempt(ctx, env, a.Name)
				return outcome.Verdict == function.Success, err
			})
			return outcome, err
		}), err
	}
}

func (a *stateArgs) attempt(ctx context.Context, env *function.Env, url string) (function.Outcome, error) {
	response, err := query(ctx, env, queryArgs{URL: url, request: a.request, Status: true})
	if err != nil {
		return function.Outcome{}, err
	}
	return a.judge(response)
}

func (a *stateArgs) judge(response *value.Dict) (outcome function.Outcome, err error) {
	outcome.Extra = value.NewDict("data", response)
	note := func(subject string, found bool) {
		if found {
			outcome.Comment += " " + subject + " was found."
		} else {
			outcome.Verdict, outcome.Comment = function.Failure, outcome.Comment+" "+subject+" was not found."
		}
	}
	search := func(expression, text string) bool {
		pattern, badRegex := regex.Compile(expression, 0)
		if err = cmp.Or(err, badRegex); err != nil {
			return false
		}
		var match *regex.Match
		match, err = pattern.Search(text)
		return match != nil
	}
	text, status := response.Text("text"), response.Text("status")
	if a.Match != nil && a.MatchType == "pcre" {
		note(`Match pattern "`+*a.Match+`"`, search(*a.Match, text))
	} else if a.Match != nil {
		note(`Match text "`+*a.Match+`"`, strings.Contains(text, *a.Match))
	}
	switch wanted, isList := value.Items(a.Status); {
	case a.Status == nil:
	case a.StatusType == "pcre":
		note(`Status pattern "`+value.Str(a.Status)+`"`, search(value.Str(a.Status), status))
	case !isList:
		note("Status "+value.Str(a.Status), status == value.Str(a.Status))
	case slices.Contains(value.Texts(wanted), status):
		note("Status "+status, true)
	default:
		outcome.Verdict, outcome.Comment = function.Failure, fmt.Sprintf("%s Statuses %s were not found.", outcome.Comment, value.Str(a.Status))
	}
	outcome.Comment = strings.TrimSpace(outcome.Comment)
	return outcome, err
}
