vim.api.nvim_create_user_command("Harness", function(command)
  require("harness.internal.dispatch").run(command)
end, {
  desc = "Talk to a coding agent, or run the task list",
  nargs = "*",
  range = true,
  complete = function(lead, line)
    return require("harness.internal.dispatch").complete(lead, line)
  end,
})
