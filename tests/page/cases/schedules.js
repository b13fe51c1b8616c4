export default {
    async "a schedule is added after a mistake, run and removed, and its report stays"({
        page,
        open,
        expect,
        demoLeak,
    }) {
        expect(/status of 400/);
        const { frames, blame } = await demoLeak();
        await open("/schedules");
        await page.getByRole("button", { name: "Add a schedule" }).click();
        const form = page.getByRole("dialog");
        await form.getByLabel("Name").fill("mornings");
        await form.getByLabel("Service").fill("shop");
        await form.getByLabel("Memory").selectOption("true");
        await form.getByLabel("Runs").selectOption("cron");
        await form.getByLabel("Expression").fill("0 25 * * *");
        await form.getByRole("button", { name: "Add" }).click();
        await form.getByRole("alert").getByText("25").waitFor();
        await form.getByLabel("Expression").fill("0 8 * * mon-fri");
        await form.getByRole("button", { name: "Add" }).click();

        const schedule = page.getByRole("region", { name: "mornings" });
        await schedule.getByText("for service shop, with .NET types").waitFor();
        await schedule.getByRole("button", { name: "Run now" }).click();
        const leaks = page.getByRole("region", { name: "New leaks" });
        await leaks.getByRole("link", { name: frames[blame].function }).waitFor();

        await page.getByRole("link", { name: "Schedules" }).click();
        await schedule.getByRole("button", { name: "Remove" }).click();
        await form.getByRole("button", { name: "Remove" }).click();
        await schedule.waitFor({ state: "detached" });
        await page.getByRole("link", { name: "Reports", exact: true }).click();
        await page.getByRole("link", { name: "1 new leak" }).click();
        await page.getByRole("heading", { name: "of mornings" }).waitFor();
    },
};
