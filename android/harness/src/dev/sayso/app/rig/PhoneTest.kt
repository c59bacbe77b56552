package dev.sayso.app.rig

import android.Manifest
import android.app.Activity
import android.app.KeyguardManager
import android.app.NotificationManager
import android.content.Intent
import android.content.pm.PackageManager
import android.hardware.biometrics.BiometricManager
import android.hardware.biometrics.BiometricPrompt
import android.net.Uri
import android.os.Build
import android.os.PowerManager
import dev.sayso.app.Model
import dev.sayso.app.app
import dev.sayso.app.home.HomeActivity
import dev.sayso.app.platform.FileStorage
import dev.sayso.app.platform.KeystoreKeys
import dev.sayso.app.system
import dev.sayso.core.Connection
import org.junit.After
import org.junit.Before
import org.junit.runner.RunWith
import org.robolectric.Robolectric
import org.robolectric.RobolectricTestRunner
import org.robolectric.RuntimeEnvironment
import org.robolectric.Shadows.shadowOf
import org.robolectric.android.controller.ActivityController
import org.robolectric.shadow.api.Shadow
import org.robolectric.shadows.ShadowBiometricManager
import org.robolectric.shadows.ShadowBiometricPrompt
import org.robolectric.shadows.ShadowChoreographer
import org.robolectric.util.ReflectionHelpers

/** The whole app on a phone that has a screen lock and a fingerprint. */
@RunWith(RobolectricTestRunner::class)
abstract class PhoneTest {
    val app = RuntimeEnvironment.getApplication().app
    val keystore = SoftKeystore()
    val keyguard = shadowOf(app.system<KeyguardManager>())
    val biometrics: ShadowBiometricManager = Shadow.extract(app.system<BiometricManager>())
    val notifications = shadowOf(app.system<NotificationManager>())
    private val hosts = mutableListOf<Host>()
    private val screens = mutableListOf<ActivityController<out Activity>>()

    @Before
    fun setUpPhone() {
        // Frames come with the clock, or a spinner would keep the main thread busy for ever.
        ShadowChoreographer.setPaused(true)
        val declared = app.packageManager.getPackageInfo(app.packageName, PackageManager.GET_PERMISSIONS)
        val atInstall = declared.requestedPermissions!!.toList() - Manifest.permission.CAMERA
        shadowOf(app).grantPermissions(*atInstall.toTypedArray())
        keyguard.setIsDeviceSecure(true)
        biometrics.setCanAuthenticate(true)
        biometrics.setAuthenticatorType(BiometricManager.Authenticators.BIOMETRIC_STRONG)
        exemptFromBatterySaving(true)
    }

    @After
    fun switchOff() {
        screens.forEach { it.close() }
        app.model.device?.stop()
        hosts.forEach(Host::close)
    }

    fun exemptFromBatterySaving(exempt: Boolean) =
        shadowOf(app.system<PowerManager>()).setIgnoringBatteryOptimizations(app.packageName, exempt)

    fun host(config: String = "", link: String = LAPTOP) = Host(config, link).also(hosts::add)

    /** As if Android had killed the app: whatever comes next finds a device that has no link yet. */
    fun killProcess() {
        app.model.device!!.stop()
        val model = lazy {
            Model(KeystoreKeys(app.presence), FileStorage(app.noBackupFilesDir), app.mainExecutor)
                .apply { observe(app.notifier::show) }
        }
        ReflectionHelpers.setField(app, "model\$delegate", model)
    }

    fun ringing(channel: String) = notifications.allNotifications.filter { it.channelId == channel }

    fun launch(intent: Intent): Activity {
        val type = Class.forName(intent.resolveActivity(app.packageManager).className).asSubclass(Activity::class.java)
        return Robolectric.buildActivity(type, intent).setup().also(screens::add).get()
    }

    fun home() = launch(Intent(app, HomeActivity::class.java))

    fun tapLink(link: String) = launch(Intent(Intent.ACTION_VIEW, Uri.parse(link)))

    /** Opens the activity that the app has asked for. */
    fun opened() = launch(requested())

    fun requested(): Intent {
        until("an activity is started") { shadowOf(app).peekNextStartedActivity() != null }
        return shadowOf(app).nextStartedActivity.also { shadowOf(app).clearNextStartedActivities() }
    }

    /** A host that this phone has paired with through its screens. */
    fun paired(config: String = "", link: String = LAPTOP) = host(config, link).also { host ->
        val before = app.model.snapshot.hosts.size
        tapLink(host.link())
        val pairing = opened()
        pairing.ui.tap("Pair")
        until("it has paired:", pairing.ui::texts) { app.model.snapshot.hosts.size > before }
        untilConnected(before + 1)
        until("the host announces the phone") { ringing("NEWS").isNotEmpty() }
        app.model.device!!.markNoticesRead()
        until("that has been read") { ringing("NEWS").isEmpty() }
        if (Build.VERSION.SDK_INT < Build.VERSION_CODES.TIRAMISU) {
            until("the screen closes") { pairing.isFinishing }
        } else {
            until("notifications are asked for") { shadowOf(pairing).lastRequestedPermission != null }
        }
        shadowOf(app).clearNextStartedActivities()
    }

    fun untilConnected(count: Int = 1) = until("$count of these connect:", { app.model.snapshot.hosts }) {
        app.model.snapshot.hosts.count { it.connection is Connection.Connected } == count
    }

    /** Opens the request that shows [words] in the inbox. */
    fun confirm(words: String) = home().ui.tap(words).let { opened().ui }

    fun prompt(): BiometricPrompt {
        until("the biometric prompt is up") { ShadowBiometricPrompt.getCurrentPrompt() != null }
        return ShadowBiometricPrompt.getCurrentPrompt()!!
    }

    fun presentFinger() {
        prompt()
        keystore.authenticate()
        ShadowBiometricPrompt.authenticateCurrentSessionSuccessfully()
    }
}
